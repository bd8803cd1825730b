find_library(ZYDIS_LIBRARY Zydis REQUIRED)
fluoro_stage(arch
  SOURCES linux/system_calls.c
          x86_64/calling.c x86_64/clock.c x86_64/decode.c x86_64/describe.c x86_64/disassemble.c
          x86_64/emit.c x86_64/idioms.c x86_64/references.c x86_64/sleds.c x86_64/stepping.c
          x86_64/unwind_rules.c
  USES fluoro_base ${ZYDIS_LIBRARY})
