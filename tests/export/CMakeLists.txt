add_executable(play_script play_script.c)
target_link_libraries(play_script PRIVATE test_running)

fluoro_unit_test(spool SOURCES spool_test.c USES test_running fluoro_export)

set(consumers ${PROJECT_SOURCE_DIR}/build/consumers)
fluoro_test(export_consumers_install e2e ${CMAKE_CURRENT_SOURCE_DIR}/install-consumers ${consumers})
set_tests_properties(export_consumers_install PROPERTIES FIXTURES_SETUP consumers)

fluoro_python_tests(export ENVIRONMENT PLAY_SCRIPT=$<TARGET_FILE:play_script> CONSUMERS=${consumers})
set_tests_properties(export_consumers PROPERTIES FIXTURES_REQUIRED consumers)
