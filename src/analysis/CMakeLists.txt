fluoro_stage(analysis
  SOURCES callers.c cost.c histogram.c outline.c profile.c recursion.c replay.c tree.c walk.c
  USES fluoro_trace m)
