pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd>=1.5.1)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
fluoro_stage(trace USES fluoro_base PkgConfig::zstd PkgConfig::xxhash)
