set(cuda_sources gpu.c gpu_jit.c gpu_launch.c gpu_repeat.c nvrtc_loader.c)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM sources ${cuda_sources} no_gpu.c)
add_library(gk_runtime STATIC ${sources})
target_include_directories(gk_runtime PUBLIC .)
target_link_libraries(gk_runtime PUBLIC gk_compiler Threads::Threads)
include(read/read.cmake)

if(TARGET gk_gpu_kernels)
  target_sources(gk_runtime PRIVATE ${cuda_sources})
  target_link_libraries(gk_runtime PRIVATE gk_gpu_kernels CUDA::cudart_static ${CMAKE_DL_LIBS})
  set_source_files_properties(nvrtc_loader.c PROPERTIES
    COMPILE_DEFINITIONS GK_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
else()
  target_sources(gk_runtime PRIVATE no_gpu.c)
endif()

# What a user of the library sees: gk.h alone.
configure_file(gk.h ${PROJECT_BINARY_DIR}/include/gk.h COPYONLY)
add_library(gk INTERFACE)
target_include_directories(gk INTERFACE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(gk INTERFACE $<LINK_ONLY:gk_runtime>)

include(${PROJECT_SOURCE_DIR}/cmake/libraries.cmake)

# -O3 takes minutes to copy these loops for every case of their branches, and they run no faster for it.
# A load that has sunk into one side of a select becomes a masked one, and its register is then spilled.
set_source_files_properties(cpu.c cpu_lane.c cpu_machine.c PROPERTIES COMPILE_OPTIONS
  "-O2;-ftree-vectorize;$<$<C_COMPILER_ID:GNU>:-fvect-cost-model=dynamic;-fno-tree-sink;-fno-thread-jumps>")
