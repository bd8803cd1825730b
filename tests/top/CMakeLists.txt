add_test(NAME top COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_top.py)
set_tests_properties(top PROPERTIES LABELS "e2e;sanitize" ENVIRONMENT
  "FLUORO=$<TARGET_FILE:fluoro>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e:${PROJECT_SOURCE_DIR}/tests/attach")

fluoro_unit_test(top_tally SOURCES tally_test.c USES fluoro_top)

# Compiled here only for the linters.
add_library(watched_program OBJECT EXCLUDE_FROM_ALL watched.c)
target_compile_definitions(watched_program PRIVATE _GNU_SOURCE)
