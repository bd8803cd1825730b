foreach(name disk kills terminal)
  add_test(NAME faults_${name}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py --verbose)
  set_tests_properties(faults_${name} PROPERTIES LABELS faults
    ENVIRONMENT "FLUORO=$<TARGET_FILE:fluoro>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e")
endforeach()
