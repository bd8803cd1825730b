find_package(ZLIB REQUIRED)
fluoro_stage(export USES fluoro_analysis ZLIB::ZLIB)
# As in the analysis, whose hot loop the timeline shares.
target_compile_options(fluoro_export PRIVATE -fno-tree-slp-vectorize)
