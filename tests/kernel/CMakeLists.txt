fluoro_python_tests(kernel LABELS kernel IMPORTS tests/tracy)
set_property(TEST kernel_host APPEND PROPERTY LABELS sanitize)

# Compiled here only for the linters.
add_library(kernel_visitors OBJECT EXCLUDE_FROM_ALL programs/recording_itself.c programs/visitor.c)
target_link_libraries(kernel_visitors PRIVATE fluoro_shared)
