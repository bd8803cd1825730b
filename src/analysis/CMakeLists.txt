fluoro_stage(analysis
  SOURCES alike.c anatomy.c block_paths.c block_profile.c callers.c comparison.c contents.c cost.c
          digest.c durations.c histogram.c off_cpu.c outline.c profile.c recursion.c replay.c
          tree.c tree_pruning.c walk.c wording.c
  USES fluoro_trace m)
# Wide loads of a frame's fields, which were just stored one by one, stall the hot loop.
target_compile_options(fluoro_analysis PRIVATE -fno-tree-slp-vectorize)
