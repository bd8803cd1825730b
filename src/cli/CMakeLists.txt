# A library, so that tests can reach its parts.
fluoro_stage(cli USES fluoro_export fluoro_record fluoro_top fluoro_tracy fluoro_view m)
# Or cmocka would take this print_error for its own.
set_target_properties(fluoro_cli PROPERTIES C_VISIBILITY_PRESET hidden)
# Only its header: top_curses.c loads the library.
pkg_check_modules(ncursesw REQUIRED ncursesw>=6)
target_include_directories(fluoro_cli SYSTEM PRIVATE ${ncursesw_INCLUDE_DIRS})

add_executable(fluoro main.c)
target_link_libraries(fluoro PRIVATE fluoro_cli)
set_target_properties(fluoro PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
