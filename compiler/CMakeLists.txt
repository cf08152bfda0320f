file(GLOB kernel_headers CONFIGURE_DEPENDS ../kernels/*.h ../kernels/*.def)
gk_embed(gk_kernel_text FILES ${PROJECT_SOURCE_DIR}/kernels/generated.h DEPENDS ${kernel_headers})

add_library(gk_compiler STATIC
  ir.c simplify.c values.c
  lower.c scope.c expression.c statement.c loop.c call.c check.c
  bind.c share.c trace.c split.c schedule.c encode.c bytecode.c cuda.c gk_kernel_text.c)
target_include_directories(gk_compiler PUBLIC .)
target_link_libraries(gk_compiler PUBLIC gk_lang gk_kernels)
