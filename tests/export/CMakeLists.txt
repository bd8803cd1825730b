add_executable(play_script play_script.c)
target_link_libraries(play_script PRIVATE test_running)

fluoro_unit_test(spool SOURCES spool_test.c USES test_running fluoro_export)

set(consumers ${PROJECT_SOURCE_DIR}/build/consumers)
add_test(NAME export_consumers_install
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install-consumers ${consumers})
set_tests_properties(export_consumers_install PROPERTIES FIXTURES_SETUP consumers LABELS e2e)

add_test(NAME export_consumers
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_consumers.py)
set(environment FLUORO=$<TARGET_FILE:fluoro> PLAY_SCRIPT=$<TARGET_FILE:play_script>
  CONSUMERS=${consumers} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e)
set_tests_properties(export_consumers PROPERTIES LABELS e2e FIXTURES_REQUIRED consumers
  ENVIRONMENT "${environment}")

add_test(NAME export_agreement
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_agreement.py)
set_tests_properties(export_agreement PROPERTIES LABELS e2e ENVIRONMENT "${environment}")
