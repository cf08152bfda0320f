# libgk.so, which exports what gk.h declares and nothing else.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: gk_*; local: *; };\n")
add_library(gk_shared SHARED $<TARGET_OBJECTS:gk_runtime>)
target_link_libraries(gk_shared PRIVATE gk_runtime)
target_link_options(gk_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
target_include_directories(gk_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
set_target_properties(gk_shared PROPERTIES OUTPUT_NAME gk VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
