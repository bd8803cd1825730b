add_test(NAME random_programs
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_random.py)
set_tests_properties(random_programs PROPERTIES LABELS random
  ENVIRONMENT "FLUORO=$<TARGET_FILE:fluoro>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e")
