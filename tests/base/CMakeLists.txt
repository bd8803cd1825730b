fluoro_unit_test(containers SOURCES containers_test.c USES fluoro_base)
fluoro_unit_test(text SOURCES text_test.c USES fluoro_base)
