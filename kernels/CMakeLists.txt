add_library(gk_kernels INTERFACE)
target_include_directories(gk_kernels INTERFACE .)
target_link_libraries(gk_kernels INTERFACE m)

if(NOT (GK_CUDA AND CUDAToolkit_FOUND))
  return()
endif()

# Each architecture takes about a minute to build, so the default is this machine's GPUs, or else an H100.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE found ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${found}")
  string(REPLACE "." "" CMAKE_CUDA_ARCHITECTURES "${found}")
  list(REMOVE_DUPLICATES CMAKE_CUDA_ARCHITECTURES)
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 90)
endif()
message(STATUS "gk: building GPU kernels for architectures ${CMAKE_CUDA_ARCHITECTURES}")
foreach(architecture ${CMAKE_CUDA_ARCHITECTURES})
  string(REGEX MATCH "^[0-9]+" number ${architecture})
  list(APPEND targets -gencode=arch=compute_${number},code=sm_${number})
endforeach()

# nvcc is called directly, so that the project stays C and what it makes needs no C++ library. Without
# -jtd 0 it builds no jump table for the interpreter.
file(GLOB headers CONFIGURE_DEPENDS *.h *.cuh *.def)
list(FILTER headers EXCLUDE REGEX generated)
add_custom_command(
  OUTPUT interp.o
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -O2 -fmad=false -jtd 0 ${targets} -Werror all-warnings
          -Xcompiler -fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics
          -c ${CMAKE_CURRENT_SOURCE_DIR}/interp.cu -o interp.o
  DEPENDS interp.cu ${headers}
  VERBATIM)
add_library(gk_gpu_kernels STATIC interp.o)
set_target_properties(gk_gpu_kernels PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(gk_gpu_kernels INTERFACE CUDA::cudart_static)
