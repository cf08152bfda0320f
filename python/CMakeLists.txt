# What a wheel holds besides the Python files. A wheel cannot hold links, so the library goes in once.
install(FILES $<TARGET_FILE:gk_shared> DESTINATION gk RENAME libgk.so COMPONENT wheel)
install(PROGRAMS $<TARGET_FILE:gkrun> DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
