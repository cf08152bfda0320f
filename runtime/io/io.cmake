# The readers of data files, as part of gk_runtime. Their libraries are linked statically where they can be.
# The shared libarchive would load libxml2 and ICU for formats that gk does not read, which adds 2 ms to each start.
find_library(ARCHIVE_LIBRARY NAMES libarchive.a archive REQUIRED)
find_library(JANSSON_LIBRARY NAMES libjansson.a jansson REQUIRED)
find_library(UTF8PROC_LIBRARY NAMES libutf8proc.a utf8proc REQUIRED)
find_path(ARCHIVE_INCLUDE_DIR archive.h REQUIRED)
find_path(JANSSON_INCLUDE_DIR jansson.h REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
set(READER_LIBRARIES ${ARCHIVE_LIBRARY} ${JANSSON_LIBRARY} ${UTF8PROC_LIBRARY} -lz)

# So are those that a static libarchive calls, which leaves a wheel in need of only the system's libc and zlib.
# A library that is added here needs its text in licenses/.
if(ARCHIVE_LIBRARY MATCHES "\\.a$")
  pkg_check_modules(ARCHIVE REQUIRED libarchive)
  list(FILTER ARCHIVE_STATIC_LIBRARIES INCLUDE REGEX "^(bz2|lz4|lzma|zstd)$")
  foreach(name ${ARCHIVE_STATIC_LIBRARIES})
    find_library(${name}_LIBRARY NAMES lib${name}.a ${name} HINTS ${ARCHIVE_STATIC_LIBRARY_DIRS} REQUIRED)
    list(APPEND READER_LIBRARIES ${${name}_LIBRARY})
  endforeach()
endif()
target_include_directories(gk_runtime PRIVATE ${ARCHIVE_INCLUDE_DIR} ${JANSSON_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(gk_runtime PUBLIC ${READER_LIBRARIES} m)

option(GK_FUZZ_READ "Build the readers' libFuzzer target, which needs clang" OFF)
if(GK_FUZZ_READ)
  add_executable(fuzz_read ${PROJECT_SOURCE_DIR}/tests/fuzz/fuzz_read.c)
  target_link_libraries(fuzz_read gk_runtime)
  target_link_options(fuzz_read PRIVATE -fsanitize=fuzzer)
endif()
