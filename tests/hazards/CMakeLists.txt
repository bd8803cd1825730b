# One test a case, which runs all its variants.
file(GLOB cases CONFIGURE_DEPENDS *.c *.cpp *.rs)
foreach(case ${cases})
  cmake_path(GET case STEM name)
  fluoro_test(hazard_${name} hazards ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/run
    --tracer ${PROJECT_BINARY_DIR}/fluoro --jobs 1 ${case})
endforeach()

set_property(TEST hazard_dlopen_cycle hazard_exceptions hazard_fork_exec hazard_swapcontext
  APPEND PROPERTY LABELS sanitize)
