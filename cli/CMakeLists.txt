# Jansson is linked statically where it can be, so that the binary runs on a machine without it.
find_path(JANSSON_INCLUDE_DIR jansson.h REQUIRED)
find_library(JANSSON_LIBRARY NAMES libjansson.a jansson REQUIRED)

add_executable(gkrun compare.c console.c describe.c difference.c follow.c lanes.c main.c npy.c number.c
                     options.c output.c report.c session.c sheet.c stack.c summary.c text.c)
target_include_directories(gkrun PRIVATE ${JANSSON_INCLUDE_DIR})
target_link_libraries(gkrun PRIVATE gk ${JANSSON_LIBRARY} m)

# The manual's list of options is that of --help.
file(READ options.def OPTIONS)
string(REGEX REPLACE "^.*clang-format off \\*/\n(.*)\n/\\* clang-format on.*$" "\\1" OPTIONS "${OPTIONS}")
string(REPLACE "\n\n" "\n" OPTIONS "${OPTIONS}")
string(REGEX REPLACE "HEADING\\(\"([^\"]*)\"\\)" ".SS \\1" OPTIONS "${OPTIONS}")
string(REGEX REPLACE "\", +NULL," "\", \"\"," OPTIONS "${OPTIONS}")
string(REGEX REPLACE "OPTION\\([^,]*,[^,]*, +([^,]*), +\"([^\"]*)\", +\"([^\"]*)\", +\"([^\"]*)\"\\)"
                     ".TP\n.BI \"\\1, --\\2\" \" \\3\"\n\\4" OPTIONS "${OPTIONS}")
string(REGEX REPLACE "\"'(.)'," "\"-\\1," OPTIONS "${OPTIONS}")
string(REPLACE "\"0, " "\"" OPTIONS "${OPTIONS}")
string(REPLACE "\" [" "\"[" OPTIONS "${OPTIONS}")
string(REPLACE "-" "\\-" OPTIONS "${OPTIONS}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS options.def)
configure_file(gkrun.1.in gkrun.1 @ONLY)

install(TARGETS gkrun)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gkrun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
