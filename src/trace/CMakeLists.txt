pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
fluoro_stage(trace
  SOURCES block.c block_stream.c basic_blocks.c column.c deltas.c descriptions.c encoder.c index.c
          listing.c payload.c reader.c record.c writer.c
  USES fluoro_base PkgConfig::zstd PkgConfig::xxhash)
