fluoro_unit_test(decode SOURCES decode_test.c USES test_sample fluoro_isa)
