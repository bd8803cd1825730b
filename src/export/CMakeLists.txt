find_package(ZLIB REQUIRED)
fluoro_stage(export
  SOURCES chrome.c csv.c folded.c paths.c perfetto.c perfetto_kernel.c pprof.c protobuf.c sink.c
          speedscope.c spool.c timeline.c
  USES fluoro_analysis ZLIB::ZLIB)
# As in the analysis, whose hot loop the timeline shares.
target_compile_options(fluoro_export PRIVATE -fno-tree-slp-vectorize)
