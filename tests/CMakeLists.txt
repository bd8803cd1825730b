# All tests or none: `make test` takes none for a failure, so nothing is skipped unnoticed.
pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
find_package(Python3 3.11 COMPONENTS Interpreter)
if(NOT cmocka_FOUND OR NOT Python3_FOUND)
  message(NOTICE "Building without the tests, which need cmocka and Python 3.11: see `make test`")
  return()
endif()

add_subdirectory(names)
add_subdirectory(hazards)
add_subdirectory(e2e)
