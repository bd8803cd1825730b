fluoro_unit_test(plan_cache SOURCES plan_cache_test.c USES test_subject fluoro_patch)
fluoro_fuzz_target(plan_cache SOURCES plan_cache_fuzz.c USES test_subject fluoro_patch)
