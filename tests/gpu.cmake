# The GPU modes' host code, tested without a GPU.
if(NOT TARGET gk_gpu_kernels)
  return()
endif()

target_compile_definitions(test_nvrtc PRIVATE GK_NVCC="${CUDAToolkit_NVCC_EXECUTABLE}")
