set(cuda_sources devices.c gpu.c jit.c launch.c nvrtc_loader.c)
list(TRANSFORM cuda_sources PREPEND backend/cuda/)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM sources ${cuda_sources} backend/cuda/no_gpu.c)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR GK_SANITIZE MATCHES "address|thread")
  list(FILTER sources EXCLUDE REGEX account_avx)
endif()
add_library(gk_runtime STATIC ${sources} ${GK_GENERATED}/account_forms.c)
add_dependencies(gk_runtime gk_native_account)
set_source_files_properties(${GK_GENERATED}/account_forms.c PROPERTIES GENERATED ON)
set_source_files_properties(backend/cpu/account.c PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(backend/cpu/account_avx2.c PROPERTIES COMPILE_OPTIONS "-O2;-mavx2")
set_source_files_properties(backend/cpu/account_avx512.c PROPERTIES COMPILE_OPTIONS "-O2;-mavx512f;-mavx512dq")
target_include_directories(gk_runtime PUBLIC include)
target_link_libraries(gk_runtime PUBLIC gk_compiler Threads::Threads)
include(io/io.cmake)

if(TARGET gk_gpu_kernels)
  target_sources(gk_runtime PRIVATE ${cuda_sources})
  target_link_libraries(gk_runtime PRIVATE gk_gpu_kernels CUDA::cudart_static ${CMAKE_DL_LIBS})
  set_source_files_properties(backend/cuda/nvrtc_loader.c PROPERTIES
    COMPILE_DEFINITIONS GK_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
else()
  target_sources(gk_runtime PRIVATE backend/cuda/no_gpu.c)
endif()

# What a user of the library sees: gk.h alone.
configure_file(include/gk.h ${PROJECT_BINARY_DIR}/include/gk.h COPYONLY)
add_library(gk INTERFACE)
target_include_directories(gk INTERFACE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(gk INTERFACE $<LINK_ONLY:gk_runtime>)

include(${PROJECT_SOURCE_DIR}/cmake/libraries.cmake)

# -O3 takes minutes to copy these loops for every case of their branches, and they run no faster for it.
# A load that has sunk into one side of a select becomes a masked one, and its register is then spilled.
set_source_files_properties(backend/cpu/across.c backend/cpu/cpu.c backend/cpu/scalar.c backend/cpu/teams.c
  backend/cpu/vector.c PROPERTIES COMPILE_OPTIONS
  "-O2;-ftree-vectorize;$<$<C_COMPILER_ID:GNU>:-fvect-cost-model=dynamic;-fno-tree-loop-distribute-patterns;-fno-tree-sink;-fno-thread-jumps>")
