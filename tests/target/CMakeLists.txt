fluoro_unit_test(proc_text SOURCES proc_text_test.c USES fluoro_target)
fluoro_fuzz_target(proc_text SOURCES proc_text_fuzz.c USES fluoro_target)
fluoro_unit_test(seccomp SOURCES seccomp_test.c USES fluoro_base)
fluoro_fuzz_target(seccomp SOURCES seccomp_fuzz.c USES fluoro_base)
