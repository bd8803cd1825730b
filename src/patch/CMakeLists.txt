pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
fluoro_stage(patch
  SOURCES install.c pages.c plan_cache.c switchboard.c
  USES fluoro_agent fluoro_plan fluoro_os PkgConfig::xxhash)
