fluoro_unit_test(nesting SOURCES nesting_test.c USES fluoro_record)
fluoro_unit_test(filter SOURCES filter_test.c USES fluoro_record)
fluoro_fuzz_target(argument_spec SOURCES argument_spec_fuzz.c USES fluoro_record)
fluoro_fuzz_target(filter SOURCES filter_fuzz.c USES fluoro_record)
