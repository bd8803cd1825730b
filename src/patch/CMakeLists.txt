pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
fluoro_stage(patch
  SOURCES install.c plan_cache.c
  USES fluoro_agent fluoro_plan fluoro_os PkgConfig::xxhash)
