add_library(gk_kernels INTERFACE)
target_include_directories(gk_kernels INTERFACE ${PROJECT_SOURCE_DIR} ${GK_GENERATED})
target_link_libraries(gk_kernels INTERFACE m)

if(NOT (GK_CUDA AND CUDAToolkit_FOUND))
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/architectures.cmake)
list(TRANSFORM GK_CUBINS PREPEND sm_ OUTPUT_VARIABLE code)
list(APPEND code compute_${GK_PTX})
list(JOIN code , code)

# nvcc is called directly, so that the project stays C and what it makes needs no C++ library. Without
# -jtd 0 it builds no jump table for the interpreter.
file(GLOB headers CONFIGURE_DEPENDS */*.h */*.cuh */*.def)
list(FILTER headers EXCLUDE REGEX generated)
add_custom_command(
  OUTPUT interp.o
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -O2 -fmad=false -jtd 0 -Werror all-warnings
          -arch=compute_${GK_PTX} -code=${code} --threads 0 --compress-mode=size
          -Xcompiler -fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics
          -I${PROJECT_SOURCE_DIR} -I${GK_GENERATED} -c ${CMAKE_CURRENT_SOURCE_DIR}/interp/interp.cu -o interp.o
  DEPENDS interp/interp.cu ${headers} gk_native_account ${GK_GENERATED}/account_steps.h
  VERBATIM)
list(APPEND GK_CUBINS 0)
list(JOIN GK_CUBINS ", " cubins)
file(CONFIGURE OUTPUT architectures.c
     CONTENT "const int gk_ptx_architecture = ${GK_PTX}, gk_cubin_architectures[] = {${cubins}};\n")
add_library(gk_gpu_kernels STATIC interp.o ${CMAKE_CURRENT_BINARY_DIR}/architectures.c)
target_link_libraries(gk_gpu_kernels INTERFACE CUDA::cudart_static)
