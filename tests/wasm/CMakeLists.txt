fluoro_unit_test(wasm_rewrite SOURCES rewrite_test.c USES fluoro_wasm)
fluoro_fuzz_target(wasm SOURCES rewrite_fuzz.c USES fluoro_wasm)
fluoro_fuzz_target(wasm_stream SOURCES stream_fuzz.c USES fluoro_wasm)

set(tools ${PROJECT_SOURCE_DIR}/build/wasm-tools)
add_test(NAME wasm_tools COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install-tools ${tools})
set_tests_properties(wasm_tools PROPERTIES FIXTURES_SETUP wasm LABELS e2e)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  string(REGEX REPLACE "^test" "wasm" name ${name})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script})
  set_tests_properties(${name} PROPERTIES LABELS e2e FIXTURES_REQUIRED wasm
    ENVIRONMENT "FLUORO=$<TARGET_FILE:fluoro>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e")
endforeach()
set_property(TEST wasm_rewriting APPEND PROPERTY LABELS sanitize)
