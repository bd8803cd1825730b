fluoro_python_tests(top LABELS e2e sanitize IMPORTS tests/attach)
fluoro_unit_test(top_tally SOURCES tally_test.c USES fluoro_top)
fluoro_unit_test(top_stream SOURCES stream_test.c USES fluoro_top test_support)

# Compiled here only for the linters.
add_library(watched_program OBJECT EXCLUDE_FROM_ALL watched.c)
target_compile_definitions(watched_program PRIVATE _GNU_SOURCE)
