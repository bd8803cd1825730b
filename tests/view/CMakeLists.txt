fluoro_unit_test(overview SOURCES overview_test.c USES fluoro_view test_support)
fluoro_unit_test(summariser SOURCES summariser_test.c USES fluoro_view test_support)
fluoro_fuzz_target(view SOURCES view_fuzz.c USES fluoro_view)

set(modules ${PROJECT_SOURCE_DIR}/tests/e2e:${PROJECT_SOURCE_DIR}/bench)
foreach(name page server)
  add_test(NAME view_${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(view_${name} PROPERTIES LABELS e2e
    ENVIRONMENT "FLUORO=$<TARGET_FILE:fluoro>;PYTHONPATH=${modules}")
endforeach()

# Compiled here only for the linters.
add_library(view_scene OBJECT EXCLUDE_FROM_ALL scene.c)
target_link_libraries(view_scene PRIVATE fluoro_shared)
