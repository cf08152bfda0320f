# Jansson is linked statically where it can be, so that the binary runs on a machine without it.
find_path(JANSSON_INCLUDE_DIR jansson.h REQUIRED)
find_library(JANSSON_LIBRARY NAMES libjansson.a jansson REQUIRED)

add_executable(gkrun compare.c console.c describe.c difference.c main.c number.c options.c output.c report.c
                     session.c sheet.c summary.c text.c)
target_include_directories(gkrun PRIVATE ${JANSSON_INCLUDE_DIR})
target_link_libraries(gkrun PRIVATE gk ${JANSSON_LIBRARY} m)
install(TARGETS gkrun)
