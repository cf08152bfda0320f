# The case runner, and its runs on the host. test_cases.c explains the arguments.
add_executable(test_cases test_cases.c case_alone.c case_file.c case_job.c case_run.c)
target_link_libraries(test_cases test_support)

# Without NumPy this fails, so that the random programs cannot go untested unnoticed.
find_program(GK_PYTHON python3 DOC "Python with NumPy, for the random programs")
add_c_test(write_cases ${GK_PYTHON} -B tests/reference/write_cases.py ${GK_TEST_FILES})
set_tests_properties(write_cases PROPERTIES FIXTURES_SETUP written_cases COST 100)

function(add_written_cases name file)
  add_c_test(${name} test_cases ${ARGN} ${GK_TEST_FILES}/${file}.gk)
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED written_cases)
endfunction()

add_c_test(cases test_cases)
add_written_cases(random random)
add_written_cases(populations populations)
add_written_cases(arrays arrays)
add_written_cases(portfolios portfolios)
set_tests_properties(random PROPERTIES COST 50) # so that it starts early

# host-jit runs the C compiler for each program, so it takes a sample.
add_c_test(cases_host_jit test_cases -e host-jit -s 9 -v 2)
add_written_cases(random_host_jit random -e host-jit -s 37 -v 2)
add_written_cases(populations_host_jit populations -e host-jit -s 20 -f 1 -v 2)
add_written_cases(arrays_host_jit arrays -e host-jit -s 3 -v 2)
add_written_cases(portfolios_host_jit portfolios -e host-jit -s 9 -f 5 -v 2)

# Several symbols in one run.
add_c_test(cases_symbols test_cases -m)
add_written_cases(random_symbols random -m -s 7)
add_written_cases(populations_symbols populations -m -s 6)
add_written_cases(random_symbols_host_jit random -m -e host-jit -s 148 -f 74 -v 2)

# The sanitized build leaves out the runs named all_, and takes the samples above.
add_written_cases(all_random_symbols random -m)
add_written_cases(all_populations_symbols populations -m)
add_written_cases(all_arrays_symbols arrays -m)
add_written_cases(strategy_populations_host_jit populations -e host-jit -s 40 -f 6 -v 2)
set_tests_properties(all_random_symbols all_populations_symbols all_arrays_symbols strategy_populations_host_jit
                     PROPERTIES LABELS slow)
