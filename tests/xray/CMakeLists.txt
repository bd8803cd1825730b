fluoro_python_tests(xray)

fluoro_fuzz_target(xray_options
  SOURCES options_fuzz.c ${PROJECT_SOURCE_DIR}/src/xray/options.c USES fluoro_base)
