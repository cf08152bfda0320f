# Each test_*.c is a cmocka suite that may include any header of the library. Exit status 77 is a skip.
file(GLOB suites CONFIGURE_DEPENDS test_*.c)
if(NOT TARGET gk_gpu_kernels)
  list(FILTER suites EXCLUDE REGEX "test_device_memory|test_gpu_faults")
endif()
foreach(source ${suites})
  get_filename_component(suite ${source} NAME_WE)
  add_executable(${suite} ${source})
  target_link_libraries(${suite} gk_runtime PkgConfig::CMOCKA)
  add_test(NAME ${suite} COMMAND ${suite} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${suite} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# The GPU modes built for the host; the interpreter is C++.
enable_language(CXX)
add_library(host_engines STATIC host_engines.c host_interp.cpp)
set_source_files_properties(host_interp.cpp PROPERTIES COMPILE_OPTIONS "-std=c++17;-O1;-fno-exceptions")
target_link_libraries(host_engines PUBLIC gk_runtime ${CMAKE_DL_LIBS})

target_link_libraries(test_callers_memory host_engines)

add_library(trial OBJECT trial.c)
target_link_libraries(trial PUBLIC gk_runtime PkgConfig::CMOCKA)
target_link_options(trial INTERFACE LINKER:--wrap=malloc,--wrap=calloc,--wrap=free)
target_link_libraries(test_memory trial)

if(TARGET gk_gpu_kernels)
  target_link_libraries(test_device_memory CUDA::cudart_static)
  target_compile_definitions(test_nvrtc PRIVATE GK_NVCC="${CUDAToolkit_NVCC_EXECUTABLE}")
  # A CUDA call that the mock lacks brings in the real runtime, and with it names defined twice.
  target_sources(test_gpu_faults PRIVATE mock_cuda.c)
  target_link_libraries(test_gpu_faults trial host_engines CUDA::toolkit)
  target_link_options(test_gpu_faults PRIVATE LINKER:--wrap=dlopen)
  set_target_properties(test_gpu_faults PROPERTIES ENABLE_EXPORTS ON C_VISIBILITY_PRESET default)
endif()

if(TARGET test_stream)
  target_sources(test_stream PRIVATE stream_check.c)
  target_link_libraries(test_stream host_engines)
  target_link_options(test_stream PRIVATE LINKER:--wrap=malloc,--wrap=calloc)
  add_test(NAME stream_gpu COMMAND test_stream gpu WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(stream_gpu PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(TARGET test_cases)
  target_link_libraries(test_cases host_engines)
  include(cases.cmake)
endif()

add_test(NAME example_event_loop COMMAND example_event_loop)
# The search has to end on a better score than it started with.
add_test(NAME example_evolve
         COMMAND sh -c "\"$0\" \"$1\" | awk 'NR == 1 { first = $1 } END { exit !(NR == 8 && $1 > first) }'"
                 $<TARGET_FILE:example_evolve> ${PROJECT_SOURCE_DIR}/examples/prices.bin)
if(NOT GK_SANITIZE) # a host would need the sanitizer's library too
  add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
endif()
