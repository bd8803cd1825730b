fluoro_python_tests(lib)
set_property(TEST lib_hooks APPEND PROPERTY LABELS sanitize)

# Compiled here only for the linters.
file(GLOB sources CONFIGURE_DEPENDS programs/*.c ${PROJECT_SOURCE_DIR}/examples/*.c)
add_library(library_users OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(library_users PRIVATE fluoro_shared)
target_compile_definitions(library_users PRIVATE _GNU_SOURCE)
