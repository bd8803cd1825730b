pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
fluoro_stage(plan USES fluoro_isa fluoro_binary PkgConfig::xxhash)
