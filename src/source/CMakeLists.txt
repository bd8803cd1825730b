# The names of the system calls come from the kernel's headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include asm/unistd.h -x c /dev/null
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "__NR_[a-z0-9_]+ [0-9]+\n" definitions "${macros}")
list(TRANSFORM definitions REPLACE "__NR_([a-z0-9_]+) ([0-9]+)" "[\\2] = \"\\1\",")
list(JOIN definitions "" table)
file(CONFIGURE OUTPUT system_calls.inc CONTENT "${table}")

fluoro_stage(source USES fluoro_analysis fluoro_names fluoro_patch fluoro_trace fluoro_wasm)
target_include_directories(fluoro_source PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
