# utf8proc is linked statically where it can be, so that the binary runs on a machine without it.
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY NAMES libutf8proc.a utf8proc REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(gkrun ${sources})
target_include_directories(gkrun PRIVATE ${JANSSON_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(gkrun PRIVATE gk ${JANSSON_LIBRARY} ${UTF8PROC_LIBRARY} m)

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
