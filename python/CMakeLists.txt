# What a wheel holds besides the Python files. A wheel cannot hold links, so libgk.so is a linker script.
install(FILES $<TARGET_FILE:gk_shared> DESTINATION gk RENAME libgk.so.${PROJECT_VERSION_MAJOR} COMPONENT wheel)
file(CONFIGURE OUTPUT libgk.so CONTENT "INPUT(libgk.so.${PROJECT_VERSION_MAJOR})\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libgk.so ${PROJECT_SOURCE_DIR}/runtime/include/gk.h DESTINATION gk
        COMPONENT wheel)
install(PROGRAMS $<TARGET_FILE:gkrun> DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
