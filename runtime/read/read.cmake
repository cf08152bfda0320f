# The readers of price files, as part of gk_runtime.
find_library(CSV_LIBRARY csv REQUIRED)
foreach(name bars binary body columns csv names npy numbers read rows timeline times)
  target_sources(gk_runtime PRIVATE ${CMAKE_CURRENT_LIST_DIR}/${name}.c)
endforeach()
target_link_libraries(gk_runtime PUBLIC ${CSV_LIBRARY} m)
