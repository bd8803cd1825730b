fluoro_unit_test(model SOURCES model_test.c USES test_support fluoro_analysis)
fluoro_unit_test(profile SOURCES profile_test.c USES test_support fluoro_analysis)
fluoro_unit_test(replay SOURCES replay_test.c USES test_support fluoro_analysis)
fluoro_unit_test(comparison SOURCES comparison_test.c USES fluoro_analysis test_support)
fluoro_unit_test(block_profile SOURCES block_profile_test.c
  USES test_support fluoro_analysis fluoro_source)
fluoro_unit_test(summariser SOURCES summariser_test.c USES fluoro_analysis test_support)
fluoro_unit_test(estimate SOURCES estimate_test.c USES fluoro_analysis test_support)
fluoro_unit_test(growth SOURCES growth_test.c USES fluoro_analysis)
