add_library(test_sample STATIC sample.c)
target_include_directories(test_sample PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_sample PUBLIC fluoro_binary)

fluoro_unit_test(image SOURCES image_test.c USES test_sample)
fluoro_fuzz_target(frame_rules SOURCES frame_rules_fuzz.c USES fluoro_binary)
