find_package(BISON 3.6 REQUIRED)
find_package(FLEX REQUIRED)
find_library(XXHASH NAMES libxxhash.a xxhash REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

bison_target(parser parser.y ${CMAKE_CURRENT_BINARY_DIR}/parser.c DEFINES_FILE ${CMAKE_CURRENT_BINARY_DIR}/parser.h)
flex_target(lexer lexer.l ${CMAKE_CURRENT_BINARY_DIR}/lexer.c)
add_flex_bison_dependency(lexer parser)

file(GLOB prelude CONFIGURE_DEPENDS prelude/*.gk)
gk_embed(gk_prelude_text FILES ${prelude})

add_library(gk_lang STATIC task.c map.c diag.c ast.c prelude.c gk_prelude_text.c
                           ${BISON_parser_OUTPUTS} ${FLEX_lexer_OUTPUTS})
target_include_directories(gk_lang PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gk_lang PUBLIC ${XXHASH})
