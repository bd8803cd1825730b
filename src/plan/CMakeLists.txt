fluoro_stage(plan
  SOURCES block_stubs.c blocks.c brevity.c code_map.c collect.c flow.c plan.c probes.c regions.c sleds.c stubs.c sweep.c
          verify.c well_formed.c whole.c windows.c
  USES fluoro_arch fluoro_binary)
