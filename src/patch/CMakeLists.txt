pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
fluoro_stage(patch USES fluoro_agent fluoro_plan fluoro_target PkgConfig::xxhash)
