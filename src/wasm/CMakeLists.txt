fluoro_stage(wasm
  SOURCES additions.c body.c dwarf.c embedded.S engine.c instruction.c javascript.c
          linux/engine_process.c module.c naming.c probes.c reader.c rewrite.c sections.c stream.c
          wasi_probes.c
  USES fluoro_names fluoro_os fluoro_trace)

file(GLOB scripts CONFIGURE_DEPENDS js/*.mjs js/*.mts)
set_source_files_properties(embedded.S PROPERTIES
  OBJECT_DEPENDS "${scripts}" COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/js")
