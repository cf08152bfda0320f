foreach(example embed event_loop evolve)
  add_executable(example_${example} ${example}.c)
  target_link_libraries(example_${example} gk m)
endforeach()
