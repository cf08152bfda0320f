add_library(gk_kernels INTERFACE)
target_include_directories(gk_kernels INTERFACE .)
target_link_libraries(gk_kernels INTERFACE m)
