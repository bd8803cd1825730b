pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
fluoro_stage(patch
  SOURCES bystanders.c edits.c install.c muting.c pages.c plan_cache.c resident.c sleds.c switchboard.c
  USES fluoro_agent fluoro_plan fluoro_os PkgConfig::xxhash)
