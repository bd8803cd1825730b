fluoro_unit_test(overview SOURCES overview_test.c USES fluoro_view test_support)
fluoro_fuzz_target(view SOURCES view_fuzz.c USES fluoro_view)

fluoro_python_tests(view IMPORTS bench)

# Compiled here only for the linters.
add_library(view_scene OBJECT EXCLUDE_FROM_ALL scene.c)
target_link_libraries(view_scene PRIVATE fluoro_shared)
