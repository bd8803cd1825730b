fluoro_unit_test(wasm_rewrite SOURCES rewrite_test.c USES fluoro_wasm)
fluoro_fuzz_target(wasm SOURCES rewrite_fuzz.c USES fluoro_wasm)
fluoro_fuzz_target(wasm_stream SOURCES stream_fuzz.c USES fluoro_wasm)

set(tools ${PROJECT_SOURCE_DIR}/build/wasm-tools)
fluoro_test(wasm_tools e2e ${CMAKE_CURRENT_SOURCE_DIR}/install-tools ${tools})
set_tests_properties(wasm_tools PROPERTIES FIXTURES_SETUP wasm)

fluoro_python_tests(wasm FIXTURES wasm)
set_property(TEST wasm_rewriting APPEND PROPERTY LABELS sanitize)
