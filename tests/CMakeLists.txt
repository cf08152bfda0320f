# Each test_*.c is a cmocka suite that may include any header of the library. Exit status 77 is a skip.
file(GLOB suites CONFIGURE_DEPENDS test_*.c)
foreach(source ${suites})
  get_filename_component(suite ${source} NAME_WE)
  add_executable(${suite} ${source})
  target_link_libraries(${suite} gk_runtime PkgConfig::CMOCKA)
  add_test(NAME ${suite} COMMAND ${suite} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${suite} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
