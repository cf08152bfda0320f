file(GLOB kernel_headers CONFIGURE_DEPENDS ../kernels/*/*.h ../kernels/*/*.def)
gk_embed(gk_kernel_text FILES ${PROJECT_SOURCE_DIR}/kernels/jit/generated.h DEPENDS ${kernel_headers})

file(GLOB sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "/native/account.c$")
add_library(gk_compiler STATIC ${sources} gk_kernel_text.c)
target_link_libraries(gk_compiler PUBLIC gk_lang gk_kernels)

# The native account; see native/account.c. Its files keep their dates unless they change, which spares a slow nvcc.
add_executable(native_account native/account.c)
set_target_properties(native_account PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(native_account gk_compiler)
add_custom_command(
  OUTPUT account_forms.new
  BYPRODUCTS ${GK_GENERATED}/account_forms.c ${GK_GENERATED}/account_steps.h
  COMMAND native_account account_forms.new account_steps.new
  COMMAND ${CMAKE_COMMAND} -E copy_if_different account_forms.new ${GK_GENERATED}/account_forms.c
  COMMAND ${CMAKE_COMMAND} -E copy_if_different account_steps.new ${GK_GENERATED}/account_steps.h
  DEPENDS native_account)
add_custom_target(gk_native_account DEPENDS account_forms.new)
