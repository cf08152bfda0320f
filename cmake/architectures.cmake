# Chooses what the kernels are compiled for. It takes CMAKE_CUDA_ARCHITECTURES, or else CUDAARCHS from the
# environment, or else this machine's GPUs, or else an H100. It sets
#
#   GK_PTX      the architecture of the PTX, which a driver can compile for that card or any later one
#   GK_CUBINS   the architectures that also get machine code, made from that PTX
#
# `cmake -DCUDAToolkit_NVCC_EXECUTABLE=nvcc -P architectures.cmake` prints the choice.
cmake_policy(VERSION 3.22)

execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known)
string(REGEX MATCHALL "[0-9]+" known "${known}")
list(FILTER known EXCLUDE REGEX "^[1-6].$") # the kernels need Volta

set(asked "${CMAKE_CUDA_ARCHITECTURES}")
if(NOT asked)
  set(asked "$ENV{CUDAARCHS}")
endif()
if(NOT asked OR asked STREQUAL "native")
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE found
                  RESULT_VARIABLE failed ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${found}")
  string(REPLACE "." "" asked "${found}")
  if(failed OR NOT asked)
    set(asked 90)
  endif()
elseif(asked STREQUAL "all")
  set(asked ${known})
elseif(asked STREQUAL "all-major")
  set(asked ${known})
  list(FILTER asked INCLUDE REGEX "^75$|0$")
endif()

set(GK_PTX 75)
set(GK_CUBINS "")
foreach(architecture ${asked})
  if(NOT architecture MATCHES "^([0-9]+)[af]?(-real|-virtual)?$")
    message(FATAL_ERROR "gk: '${architecture}' is not a CUDA architecture; write native, all, all-major, "
                        "or a list such as 75;86;120")
  endif()
  set(number ${CMAKE_MATCH_1})
  if(NOT number IN_LIST known)
    message(STATUS "gk: this nvcc cannot compile the kernels for architecture ${number}, so it is left out")
    continue()
  endif()
  if(NOT CMAKE_MATCH_2 STREQUAL "-virtual")
    list(APPEND GK_CUBINS ${number})
  endif()
  if(number LESS GK_PTX)
    set(GK_PTX ${number})
  endif()
endforeach()
list(REMOVE_DUPLICATES GK_CUBINS)
list(SORT GK_CUBINS COMPARE NATURAL)
message(STATUS "gk: building GPU kernels as PTX for ${GK_PTX} and later, and as machine code for [${GK_CUBINS}]")
