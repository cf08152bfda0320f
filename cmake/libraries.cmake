# The libraries as they are installed. libgk.so exports what gk.h declares and nothing else.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: gk_*; local: *; };\n")
add_library(gk_shared SHARED $<TARGET_OBJECTS:gk_runtime>)
target_link_libraries(gk_shared PRIVATE gk_runtime)
target_link_options(gk_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
set(wraps --wrap=stdin --wrap=stdout --wrap=stderr) # runtime/io/bytes.c says why
list(TRANSFORM wraps PREPEND LINKER: OUTPUT_VARIABLE options)
target_link_options(gk_shared PRIVATE ${options})
target_include_directories(gk_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
set_target_properties(gk_shared PROPERTIES OUTPUT_NAME gk VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# libgk.a is one object with gk's archives and those it uses, in which the same names alone are global. So
# it cannot clash with a host's own xxHash, libarchive, Jansson or CUDA runtime.
set(own $<TARGET_FILE:gk_runtime> $<TARGET_FILE:gk_compiler> $<TARGET_FILE:gk_lang>)
set(used ${READER_LIBRARIES} ${XXHASH})
set(needed ${used} -lm -pthread)
list(FILTER used INCLUDE REGEX "\\.a$")
list(FILTER needed EXCLUDE REGEX "\\.a$")
if(TARGET gk_gpu_kernels)
  list(APPEND used $<TARGET_FILE:gk_gpu_kernels> $<TARGET_FILE:CUDA::cudart_static>)
  list(APPEND needed -ldl -lrt)
endif()
add_custom_command(
  OUTPUT gk.o
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation ${wraps} -o gk.o
          --whole-archive ${own} --no-whole-archive ${used}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=gk_* gk.o
  DEPENDS ${own} ${used}
  VERBATIM)
add_library(gk_static STATIC gk.o)
target_link_libraries(gk_static INTERFACE ${needed})
set_target_properties(gk_static PROPERTIES OUTPUT_NAME gk LINKER_LANGUAGE C EXPORT_NAME static
                                           ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_target_properties(gk_shared PROPERTIES EXPORT_NAME gk)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(gk-config-version.cmake COMPATIBILITY SameMajorVersion)
list(JOIN needed " " needed)
file(RELATIVE_PATH to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/gk.pc.in gk.pc @ONLY)

install(TARGETS gk_shared gk_static EXPORT gk INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/gk.h TYPE INCLUDE)
install(EXPORT gk NAMESPACE gk:: FILE gk-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/gk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gk-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/gk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gk.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ ${PROJECT_SOURCE_DIR}/licenses TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
