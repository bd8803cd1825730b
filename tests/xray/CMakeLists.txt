foreach(name interface premain record)
  add_test(NAME xray_${name}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(xray_${name} PROPERTIES LABELS e2e
    ENVIRONMENT "FLUORO=$<TARGET_FILE:fluoro>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e")
endforeach()

fluoro_fuzz_target(xray_options
  SOURCES options_fuzz.c ${PROJECT_SOURCE_DIR}/src/xray/options.c USES fluoro_base)
