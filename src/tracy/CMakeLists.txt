pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4)
fluoro_stage(tracy USES fluoro_analysis fluoro_binary fluoro_names fluoro_sys PkgConfig::lz4)
