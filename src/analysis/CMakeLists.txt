fluoro_stage(analysis
  SOURCES callers.c cost.c histogram.c outline.c profile.c recursion.c replay.c tree.c walk.c
          block_paths.c block_profile.c
  USES fluoro_trace m)
# Wide loads of a frame's fields, which were just stored one by one, stall the hot loop.
target_compile_options(fluoro_analysis PRIVATE -fno-tree-slp-vectorize)
