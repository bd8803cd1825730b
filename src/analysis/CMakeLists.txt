fluoro_stage(analysis USES fluoro_isa fluoro_names fluoro_sys fluoro_trace m)
# Wide loads of a frame's fields, which were just stored one by one, stall the hot loop.
target_compile_options(fluoro_analysis PRIVATE -fno-tree-slp-vectorize)
