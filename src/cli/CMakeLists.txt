# What the commands share, as a library so that tests can reach it.
fluoro_stage(cli
  SOURCES command.c help.c json.c message.c pager.c progress_bar.c shorten.c table.c terminal.c
          units.c
  USES fluoro_base m)

add_executable(fluoro
  info.c
  main.c)
target_link_libraries(fluoro PRIVATE fluoro_cli fluoro_trace)
set_target_properties(fluoro PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
