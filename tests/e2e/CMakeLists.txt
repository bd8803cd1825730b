file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  string(REGEX REPLACE "^test" "e2e" name ${name})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script})
  set_tests_properties(${name} PROPERTIES LABELS e2e ENVIRONMENT FLUORO=$<TARGET_FILE:fluoro>)
endforeach()

set_property(TEST e2e_bad_input e2e_control_flow e2e_filters e2e_list e2e_names e2e_plan_cache
  APPEND PROPERTY LABELS sanitize)
