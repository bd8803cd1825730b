# What the commands share, as a library so that tests can reach it.
fluoro_stage(cli
  SOURCES command.c help.c json.c message.c pager.c progress_bar.c quantity.c rows.c shorten.c
          table.c terminal.c units.c
  USES fluoro_base fluoro_os m)
# Or cmocka would take this print_error for its own.
set_target_properties(fluoro_cli PROPERTIES C_VISIBILITY_PRESET hidden)

add_executable(fluoro
  annotate.c
  annotate_arrows.c
  annotate_code.c
  annotate_model.c
  annotate_summary.c
  attach_option.c
  commands.c
  diff.c
  diff_matching.c
  diff_output.c
  export.c
  filter_option.c
  flight_option.c
  host.c
  info.c
  list.c
  list_wasm.c
  main.c
  manual/bash.c
  manual/completion.c
  manual/fish.c
  manual/help_command.c
  manual/man.c
  manual/markdown.c
  manual/overview.c
  manual/pages.c
  manual/zsh.c
  reading.c
  record.c
  record_summary.c
  replay.c
  replay_lines.c
  replay_slowest.c
  report.c
  report_callers.c
  report_common.c
  report_functions.c
  report_histogram.c
  report_tree.c
  top.c
  top_curses.c
  top_display.c
  top_screen.c
  top_table.c
  tracy_option.c
  view.c
  view_web.c
  wasm.c
  wasm_option.c)
target_link_libraries(fluoro PRIVATE fluoro_cli fluoro_export fluoro_record fluoro_tracy fluoro_view
  fluoro_top fluoro_wasm)
# Only its header: top_curses.c loads the library.
pkg_check_modules(ncursesw REQUIRED ncursesw>=6)
target_include_directories(fluoro SYSTEM PRIVATE ${ncursesw_INCLUDE_DIRS})
set_target_properties(fluoro PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
