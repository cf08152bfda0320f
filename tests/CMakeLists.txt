# The C tests. Those labelled slow run only under `scripts/test --slow`. The runs that need a GPU are listed in
# cases/test_on_gpu.py instead, so that they can run on a machine without this build tree.
set(GK_TEST_FILES ${PROJECT_BINARY_DIR} CACHE PATH "Folder for written cases and cached kernels, which builds may share")

# add_c_test(NAME COMMAND...) runs a command in the root of the repository. Exit status 77 is a skip.
configure_file(support/cached_cc.in ${PROJECT_BINARY_DIR}/cached_cc/cc @ONLY)
function(add_c_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR}/cached_cc)
endfunction()

# host_interp.cpp is the GPU's interpreter built for the host, which is C++.
enable_language(CXX)
add_library(test_support STATIC support/host_engines.c support/host_interp.cpp support/need_gpu.c
                                support/stream_check.c)
set_source_files_properties(support/host_interp.cpp PROPERTIES COMPILE_OPTIONS "-std=c++17;-O1;-fno-exceptions")
target_link_libraries(test_support PUBLIC gk_runtime PkgConfig::CMOCKA ${CMAKE_DL_LIBS})

# Each unit/test_*.c is a cmocka suite, and may include any header of the library or of support/.
file(GLOB suites CONFIGURE_DEPENDS unit/test_*.c)
if(NOT TARGET gk_gpu_kernels)
  list(FILTER suites EXCLUDE REGEX "test_cards|test_device_memory|test_gpu_faults")
endif()
foreach(source ${suites})
  get_filename_component(suite ${source} NAME_WE)
  add_executable(${suite} ${source})
  target_link_libraries(${suite} test_support)
  add_c_test(${suite} ${suite})
endforeach()

# With this copy beside them, the suites also run on a machine that lacks cmocka.
list(GET CMOCKA_LINK_LIBRARIES 0 cmocka)
if(EXISTS ${cmocka}.0)
  configure_file(${cmocka}.0 ${PROJECT_BINARY_DIR}/libcmocka.so.0 COPYONLY)
endif()

# These suites replace malloc, to count allocations or to make them fail.
add_library(trial OBJECT support/trial.c)
target_link_libraries(trial PUBLIC gk_runtime PkgConfig::CMOCKA)
target_link_options(trial INTERFACE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
target_link_libraries(test_memory trial)
target_link_options(test_read_memory PRIVATE LINKER:--wrap=archive_read_next_header2)
target_link_options(test_stream PRIVATE LINKER:--wrap=malloc,--wrap=calloc)

if(TARGET gk_gpu_kernels)
  target_link_libraries(test_device_memory CUDA::cudart_static)
  target_compile_definitions(test_nvrtc PRIVATE GK_NVCC="${CUDAToolkit_NVCC_EXECUTABLE}")
  # If the library makes a CUDA call that the mock lacks, the linker brings in the real CUDA runtime, and then
  # reports names that are defined twice.
  foreach(suite test_cards test_gpu_faults)
    target_sources(${suite} PRIVATE support/mock_cuda.c)
    target_link_libraries(${suite} trial CUDA::toolkit)
    target_link_options(${suite} PRIVATE LINKER:--wrap=dlopen,--wrap=dlsym)
    set_target_properties(${suite} PROPERTIES ENABLE_EXPORTS ON C_VISIBILITY_PRESET default)
  endforeach()
endif()

add_subdirectory(cases/runner)

add_test(NAME example_event_loop COMMAND example_event_loop)
# The search has to end on a better score than it started with.
add_test(NAME example_evolve
         COMMAND sh -c "\"$0\" \"$1\" | awk 'NR == 1 { first = $1 } END { exit !(NR == 8 && $1 > first) }'"
                 $<TARGET_FILE:example_evolve> ${PROJECT_SOURCE_DIR}/examples/prices.bin)

if(NOT GK_SANITIZE) # a program that links a sanitized library would need the sanitizer's runtime too
  add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/install.sh ${PROJECT_SOURCE_DIR}
                                ${PROJECT_BINARY_DIR})
  set_tests_properties(install PROPERTIES LABELS slow)
endif()

if(GK_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  add_executable(fuzz_language fuzz/fuzz_language.c)
  target_link_libraries(fuzz_language gk)
  target_link_options(fuzz_language PRIVATE -fsanitize=fuzzer)
  add_c_test(fuzz_language tests/fuzz/run.sh $<TARGET_FILE:fuzz_language> 30)
endif()
if(TARGET fuzz_read)
  add_c_test(fuzz_read tests/fuzz/run.sh $<TARGET_FILE:fuzz_read> 15)
endif()
