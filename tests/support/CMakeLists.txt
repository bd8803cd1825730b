add_library(test_support STATIC recording.c)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC fluoro_trace PkgConfig::cmocka)

fluoro_python_tests(support)
