foreach(parser kcore records symbols)
  fluoro_unit_test(kernel_${parser} SOURCES kernel/${parser}_test.c USES fluoro_source)
  fluoro_fuzz_target(kernel_${parser} SOURCES kernel/${parser}_fuzz.c USES fluoro_source)
endforeach()

fluoro_unit_test(ledger SOURCES samples/ledger_test.c USES fluoro_source)
fluoro_unit_test(timebase SOURCES timebase_test.c USES fluoro_source)
fluoro_unit_test(filter SOURCES modules/filter_test.c USES fluoro_source)
foreach(parser argument_spec filter source_cache)
  fluoro_fuzz_target(${parser} SOURCES modules/${parser}_fuzz.c USES fluoro_source)
endforeach()

add_subdirectory(step)
