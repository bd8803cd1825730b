file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  string(REGEX REPLACE "^test" "live" name ${name})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script})
  set_tests_properties(${name} PROPERTIES LABELS e2e
    ENVIRONMENT "FLUORO=$<TARGET_FILE:fluoro>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e")
endforeach()
set_property(TEST live_attach live_flight APPEND PROPERTY LABELS sanitize)

# Compiled here only for the linters.
add_library(attached_program OBJECT EXCLUDE_FROM_ALL busy.c fibers.c)
target_compile_definitions(attached_program PRIVATE _GNU_SOURCE)
