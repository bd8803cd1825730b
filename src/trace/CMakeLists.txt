pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
fluoro_stage(trace USES fluoro_base PkgConfig::zstd PkgConfig::xxhash)
