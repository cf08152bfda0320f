# Compiles text files into the library as one C string.
#
#   gk_embed(NAME FILES a b ... [DEPENDS c ...])
#
# writes NAME.c in the current build folder, which defines `const char NAME[]`. Lines of the form
# #include "folder/file" are replaced by that file of the project, so that the text stands alone.
# A file with `#pragma once` is pasted only the first time.

function(gk_flatten path result)
  file(READ ${path} text)
  if(text MATCHES "#pragma once\n")
    set_property(GLOBAL PROPERTY pasted_${path} TRUE)
    string(REPLACE "#pragma once\n" "" text "${text}")
  endif()
  string(REGEX MATCHALL "#include \"[a-z_0-9./]+\"" includes "${text}")
  list(REMOVE_DUPLICATES includes)
  foreach(line ${includes})
    string(REGEX REPLACE ".*\"(.*)\"" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../\\1" included "${line}")
    get_property(seen GLOBAL PROPERTY pasted_${included})
    set(inner "")
    if(NOT seen)
      gk_flatten(${included} inner)
    endif()
    string(REPLACE "${line}" "${inner}" text "${text}")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  foreach(path ${FILES})
    gk_flatten(${path} text)
    string(APPEND all "${text}\n")
  endforeach()
  string(REPLACE "\\" "\\\\" all "${all}")
  string(REPLACE "\"" "\\\"" all "${all}")
  string(REPLACE "?" "\\?" all "${all}")
  string(REPLACE "\n" "\\n\"\n\"" all "${all}")
  file(WRITE ${NAME}.c "const char ${NAME}[] =\n\"${all}\";\n")
endif()

function(gk_embed name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;DEPENDS")
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} "-DFILES=${arg_FILES}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${arg_FILES} ${arg_DEPENDS} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
endfunction()
