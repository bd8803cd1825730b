pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
add_subdirectory(names)
