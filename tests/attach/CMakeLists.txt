fluoro_python_tests(live)
set_property(TEST live_attach live_flight APPEND PROPERTY LABELS sanitize)

# Compiled here only for the linters.
add_library(attached_program OBJECT EXCLUDE_FROM_ALL
  blocked.c brood.c busy.c counterless.c crowd.c fibers.c green.c mixed.c workers.c)
target_compile_definitions(attached_program PRIVATE _GNU_SOURCE)
target_link_libraries(attached_program PRIVATE fluoro_shared)
