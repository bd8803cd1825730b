# Only its header: server.c loads the library.
pkg_check_modules(microhttpd REQUIRED libmicrohttpd>=0.9.71)

fluoro_stage(view USES fluoro_analysis fluoro_sys ${CMAKE_DL_LIBS})
target_include_directories(fluoro_view PRIVATE ${microhttpd_INCLUDE_DIRS})

file(GLOB page CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/*)
set_source_files_properties(embedded.S PROPERTIES
  OBJECT_DEPENDS "${page}" COMPILE_OPTIONS "-Wa,-I${PROJECT_SOURCE_DIR}/web")
