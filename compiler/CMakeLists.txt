file(GLOB kernel_headers CONFIGURE_DEPENDS ../kernels/*.h ../kernels/*.def)
gk_embed(gk_kernel_text FILES ${PROJECT_SOURCE_DIR}/kernels/generated.h DEPENDS ${kernel_headers})

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gk_compiler STATIC ${sources} gk_kernel_text.c)
target_include_directories(gk_compiler PUBLIC .)
target_link_libraries(gk_compiler PUBLIC gk_lang gk_kernels)
