fluoro_unit_test(codec SOURCES codec_test.c USES test_support)
fluoro_unit_test(reader SOURCES reader_test.c USES test_support fluoro_analysis)
fluoro_unit_test(event_cursor SOURCES event_cursor_test.c USES test_support fluoro_analysis)
target_compile_definitions(test_reader PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")

fluoro_fuzz_target(reader SOURCES reader_fuzz.c USES fluoro_export)

fluoro_unit_test(blocks SOURCES blocks_test.c USES fluoro_trace)
fluoro_fuzz_target(blocks SOURCES blocks_fuzz.c USES fluoro_trace)
