fluoro_stage(wasm USES fluoro_names fluoro_target fluoro_trace)

file(GLOB scripts CONFIGURE_DEPENDS js/*.mjs js/*.mts)
set_source_files_properties(embedded.S PROPERTIES
  OBJECT_DEPENDS "${scripts}" COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/js")
