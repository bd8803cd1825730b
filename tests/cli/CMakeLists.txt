fluoro_unit_test(command SOURCES command_test.c USES fluoro_cli)
# cmocka has a print_error too, and must not find ours.
target_link_options(test_command PRIVATE LINKER:--exclude-libs,ALL)
fluoro_unit_test(layout SOURCES layout_test.c USES fluoro_cli)
fluoro_unit_test(readers SOURCES readers_test.c USES test_support)
target_compile_definitions(test_readers PRIVATE FLUORO="$<TARGET_FILE:fluoro>")
add_dependencies(test_readers fluoro)
