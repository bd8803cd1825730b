fluoro_stage(plan
  SOURCES blocks.c code_map.c collect.c flow.c plan.c probes.c regions.c sleds.c stubs.c sweep.c
          verify.c well_formed.c windows.c
  USES fluoro_arch fluoro_binary)
