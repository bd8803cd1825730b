fluoro_unit_test(command SOURCES command_test.c USES fluoro_cli)
fluoro_unit_test(quantity SOURCES quantity_test.c USES fluoro_cli)
fluoro_fuzz_target(quantity SOURCES quantity_fuzz.c USES fluoro_cli)
fluoro_fuzz_target(command_line
  SOURCES command_line_fuzz.c ${PROJECT_SOURCE_DIR}/src/cli/flight_option.c USES fluoro_cli fluoro_record)
fluoro_unit_test(layout SOURCES layout_test.c USES fluoro_cli)

add_library(test_running STATIC running.c sources.c)
target_include_directories(test_running PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_running PUBLIC test_support PkgConfig::cmocka)
target_compile_definitions(test_running PRIVATE FLUORO="$<TARGET_FILE:fluoro>")
foreach(name answers diff readers replay_blocks sources)
  fluoro_unit_test(${name} SOURCES ${name}_test.c USES test_running)
  add_dependencies(test_${name} fluoro)
endforeach()

fluoro_python_tests(cli completions manual options)
set_property(TEST cli_manual cli_options APPEND PROPERTY LABELS sanitize)
