# The text cases of cases/ and the manual, and random programs with the answers of reference/.
target_sources(test_cases PRIVATE case_file.c case_run.c stream_check.c)

function(add_cases name)
  add_test(NAME ${name} COMMAND test_cases ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# An engine that compiles each program takes a sample.
add_cases(cases_host_jit -e host-jit -s 9 -v 2)
add_cases(cases_gpu -e interp -e jit -v 3)

if(GK_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_language fuzz/fuzz_language.c)
  target_link_libraries(fuzz_language gk)
  target_link_options(fuzz_language PRIVATE -fsanitize=fuzzer)
endif()

# Without NumPy the random programs fail, rather than go untested.
find_program(GK_PYTHON python3 DOC "Python with NumPy, for the random programs")
set(random ${CMAKE_CURRENT_BINARY_DIR}/random.gk)
add_test(NAME write_random COMMAND ${GK_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/reference/write_cases.py ${random})
add_cases(random ${random})
add_cases(random_host_jit -e host-jit -s 37 -v 2 ${random})
add_cases(random_interp -e interp ${random})
add_cases(random_jit -e jit -s 7 -v 3 ${random})
set(arrays ${CMAKE_CURRENT_BINARY_DIR}/arrays.gk)
add_test(NAME write_arrays COMMAND ${GK_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/write_array_cases.py ${arrays})
add_cases(arrays ${arrays})
add_cases(arrays_host_jit -e host-jit -s 3 -v 2 ${arrays})
add_cases(arrays_gpu -e interp -e jit -v 3 ${arrays})
set_tests_properties(write_arrays PROPERTIES FIXTURES_SETUP arrays)
set_tests_properties(arrays arrays_host_jit arrays_gpu PROPERTIES FIXTURES_REQUIRED arrays)
set_tests_properties(write_random PROPERTIES FIXTURES_SETUP random)
set_tests_properties(random random_host_jit random_interp random_jit PROPERTIES FIXTURES_REQUIRED random)
