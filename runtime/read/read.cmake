# The readers of price files, as part of gk_runtime.
find_library(CSV_LIBRARY NAMES libcsv.a csv REQUIRED)
foreach(name bars binary body columns csv names npy numbers read rows timeline times)
  target_sources(gk_runtime PRIVATE ${CMAKE_CURRENT_LIST_DIR}/${name}.c)
endforeach()
target_link_libraries(gk_runtime PUBLIC ${CSV_LIBRARY} m)

option(GK_FUZZ_READ "Build the readers' libFuzzer target, which needs clang" OFF)
if(GK_FUZZ_READ)
  add_executable(fuzz_read ${PROJECT_SOURCE_DIR}/tests/fuzz/fuzz_read.c)
  target_link_libraries(fuzz_read gk_runtime)
  target_link_options(fuzz_read PRIVATE -fsanitize=fuzzer)
endif()
