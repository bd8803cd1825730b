fluoro_unit_test(nesting SOURCES nesting_test.c USES fluoro_record)
fluoro_unit_test(kernel_merge SOURCES kernel_merge_test.c USES fluoro_record)
fluoro_unit_test(pool SOURCES pool_test.c USES fluoro_record fluoro_analysis test_support)
