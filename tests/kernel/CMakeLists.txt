foreach(parser kcore records symbols)
  fluoro_unit_test(kernel_${parser} SOURCES ${parser}_test.c USES fluoro_source)
  fluoro_fuzz_target(kernel_${parser} SOURCES ${parser}_fuzz.c USES fluoro_source)
endforeach()
fluoro_unit_test(kernel_merge SOURCES merge_test.c USES fluoro_record)

set(helpers ${PROJECT_SOURCE_DIR}/tests/e2e:${PROJECT_SOURCE_DIR}/tests/tracy)
foreach(name host guest)
  add_test(NAME kernel_${name}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py --verbose)
  set_tests_properties(kernel_${name} PROPERTIES LABELS kernel
    ENVIRONMENT "FLUORO=$<TARGET_FILE:fluoro>;PYTHONPATH=${helpers}")
endforeach()
set_property(TEST kernel_host APPEND PROPERTY LABELS sanitize)

# Compiled here only for the linters.
add_library(kernel_visitors OBJECT EXCLUDE_FROM_ALL programs/recording_itself.c programs/visitor.c)
target_link_libraries(kernel_visitors PRIVATE fluoro_shared)
