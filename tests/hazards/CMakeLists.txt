# One test a case, which runs all its variants.
file(GLOB cases CONFIGURE_DEPENDS *.c *.cpp *.rs)
foreach(case ${cases})
  cmake_path(GET case STEM name)
  add_test(NAME hazard_${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run
    --tracer ${PROJECT_BINARY_DIR}/fluoro --jobs 1 ${case})
  set_tests_properties(hazard_${name} PROPERTIES LABELS hazards)
endforeach()

set_property(TEST hazard_dlopen_cycle hazard_exceptions hazard_fork_exec hazard_swapcontext
  APPEND PROPERTY LABELS sanitize)
