pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4)
fluoro_stage(tracy
  SOURCES feed.c lanes.c linux/handover.c locations.c markers.c network.c peer.c protocol.c
          samples.c server.c session.c source.c switches.c wire.c zones.c
  USES fluoro_analysis fluoro_binary fluoro_names fluoro_os PkgConfig::lz4)
