set(fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures)
fluoro_test(names_fixtures unit ${CMAKE_CURRENT_SOURCE_DIR}/make-fixtures ${fixtures})
set_tests_properties(names_fixtures PROPERTIES FIXTURES_SETUP names)

fluoro_unit_test(demangle SOURCES demangle_test.c USES fluoro_names)
fluoro_unit_test(names SOURCES names_test.c USES fluoro_names)
target_compile_definitions(test_names PRIVATE FIXTURES="${fixtures}")
set_tests_properties(names PROPERTIES FIXTURES_REQUIRED names)

fluoro_fuzz_target(signature SOURCES signature_fuzz.c USES fluoro_names)
fluoro_fuzz_target(names SOURCES names_fuzz.c USES fluoro_names)
