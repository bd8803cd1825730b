fluoro_unit_test(tracy_growing SOURCES growing_test.c USES test_support fluoro_tracy)
set_property(TEST tracy_growing APPEND PROPERTY LABELS tracy)

add_executable(tracy_scripted_trace scripted_trace.c)
target_link_libraries(tracy_scripted_trace PRIVATE fluoro_trace)

fluoro_python_tests(tracy LABELS e2e tracy
  ENVIRONMENT SCRIPTED_TRACE=$<TARGET_FILE:tracy_scripted_trace>)
set_property(TEST tracy_stream tracy_server APPEND PROPERTY LABELS sanitize)

# Compiled here only for the linters.
add_library(tracy_programs OBJECT EXCLUDE_FROM_ALL programs/game.c programs/marked.c)
target_link_libraries(tracy_programs PRIVATE fluoro_shared)

fluoro_fuzz_target(tracy_address SOURCES address_fuzz.c USES fluoro_tracy)
fluoro_fuzz_target(tracy_viewer SOURCES viewer_fuzz.c USES fluoro_tracy)
fluoro_fuzz_target(tracy_trace SOURCES trace_fuzz.c USES fluoro_tracy)
