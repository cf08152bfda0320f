cmake_minimum_required(VERSION 3.22)
project(gk VERSION 0.1.0 LANGUAGES C)

option(GK_CUDA "Build the GPU modes if a CUDA toolkit is found" ON)
option(GK_NEED_CUDA "Fail if no CUDA toolkit is found" OFF)
option(GK_TESTS "Build the tests if cmocka is found" ON)
option(GK_WERROR "Treat warnings as errors" OFF)
set(GK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Contraction would make the CPU's bits differ from the GPU's. Nothing reads errno or the exception flags
# after arithmetic, and saying so lets loops vectorize.
add_compile_definitions(_GNU_SOURCE)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-ffp-contract=off;-fno-math-errno;-fno-trapping-math>")
add_compile_options($<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-unknown-pragmas>) # hints for GCC's vectorizer
if(GK_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>)
endif()
if(GK_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${GK_SANITIZE};-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=${GK_SANITIZE})
  if(CMAKE_C_COMPILER_ID STREQUAL Clang AND GK_SANITIZE MATCHES address)
    add_compile_options(-D__SANITIZE_ADDRESS__=1 -Wno-macro-redefined) # GCC's macro, which older Clangs lack
  endif()
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

if(GK_CUDA)
  find_package(CUDAToolkit 12.8 QUIET)
  # pip shows nothing of a build that succeeds, so the owner of a GPU would not learn that gk cannot use it.
  if(NOT CUDAToolkit_FOUND AND (GK_NEED_CUDA OR (SKBUILD AND EXISTS /proc/driver/nvidia)))
    message(FATAL_ERROR "gk: the GPU modes need the CUDA toolkit, 12.8 or later, and nvcc was not found. Install it, "
                        "or gk's wheel. For the cpu mode alone, give pip -C cmake.define.GK_CUDA=OFF.")
  endif()
endif()
if(NOT (GK_CUDA AND CUDAToolkit_FOUND))
  message(STATUS "gk: building without the CUDA toolkit (12.8 or later), so with the cpu mode only")
endif()

set(GK_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GK_GENERATED})
add_subdirectory(kernels)
add_subdirectory(lang)
add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(cli)

add_subdirectory(examples)
add_executable(bench_push EXCLUDE_FROM_ALL bench/push.c)
target_link_libraries(bench_push gk)

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(GK_TESTS AND CMOCKA_FOUND)
  enable_testing()
  add_subdirectory(tests)
endif()

if(SKBUILD)
  add_subdirectory(python)
endif()
