add_library(gk_runtime STATIC context.c table.c no_gpu.c)
target_include_directories(gk_runtime PUBLIC .)
target_link_libraries(gk_runtime PUBLIC gk_lang gk_kernels Threads::Threads)
include(read/read.cmake)

# What a user of the library sees: gk.h alone.
configure_file(gk.h ${PROJECT_BINARY_DIR}/include/gk.h COPYONLY)
add_library(gk INTERFACE)
target_include_directories(gk INTERFACE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(gk INTERFACE $<LINK_ONLY:gk_runtime>)
