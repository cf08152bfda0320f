add_library(gk_lang STATIC task.c)
target_include_directories(gk_lang PUBLIC .)
