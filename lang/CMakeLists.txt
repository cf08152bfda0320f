find_package(BISON 3.6 REQUIRED)
find_package(FLEX REQUIRED)
find_library(XXHASH NAMES libxxhash.a xxhash REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

bison_target(parser syntax/parser.y ${CMAKE_CURRENT_BINARY_DIR}/parser.c DEFINES_FILE ${CMAKE_CURRENT_BINARY_DIR}/parser.h)
flex_target(lexer syntax/lexer.l ${CMAKE_CURRENT_BINARY_DIR}/lexer.c)
add_flex_bison_dependency(lexer parser)

file(GLOB prelude CONFIGURE_DEPENDS prelude/*.gk)
gk_embed(gk_prelude_text FILES ${prelude})

add_library(gk_lang STATIC base/task.c base/map.c base/diag.c syntax/ast.c syntax/unparse.c prelude/prelude.c
                           gk_prelude_text.c ${BISON_parser_OUTPUTS} ${FLEX_lexer_OUTPUTS})
target_include_directories(gk_lang PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gk_lang PUBLIC ${XXHASH})
