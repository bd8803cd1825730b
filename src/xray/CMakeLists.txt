# libfluoro-xray runs in users' programs, like libfluoro. Its trampolines save no vector register.
add_library(fluoro_xray_library OBJECT
  dispatch.c
  interface.c
  linux/system.c
  options.c
  patch.c
  table.c
  x86_64/sleds.c
  x86_64/trampolines.S
  x86_64/vectors.c)
target_include_directories(fluoro_xray_library PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(fluoro_xray_library PRIVATE _GNU_SOURCE)
target_compile_options(fluoro_xray_library PRIVATE
  ${FLUORO_WARNINGS} -fPIC -fvisibility=hidden -fno-lto -fno-plt -fasynchronous-unwind-tables)
set_source_files_properties(dispatch.c PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)
fluoro_one_object(fluoro_xray fluoro_xray_library)

add_library(fluoro_xray_shared SHARED ${whole})
add_library(fluoro_xray_static STATIC ${whole})
foreach(kind shared static)
  add_dependencies(fluoro_xray_${kind} fluoro_xray_whole)
  set_target_properties(fluoro_xray_${kind} PROPERTIES OUTPUT_NAME fluoro-xray LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(fluoro_xray_${kind} PUBLIC fluoro_${kind} PRIVATE -pthread)
endforeach()
set_target_properties(fluoro_xray_shared PROPERTIES
  EXPORT_NAME xray VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH "$ORIGIN")
set_target_properties(fluoro_xray_static PROPERTIES EXPORT_NAME xray_static)
# Sleds outlive a dlclose.
target_link_options(fluoro_xray_shared PRIVATE -Wl,-z,nodelete -Wl,-z,now)

# A program that only sets XRAY_OPTIONS names nothing in the library, and still needs it.
target_link_options(fluoro_xray_shared INTERFACE LINKER:--no-as-needed)
target_link_options(fluoro_xray_static INTERFACE LINKER:-u,__xray_init)
fluoro_pkg_config(fluoro-xray "A runtime for XRay that records fluoro traces" fluoro
  -Wl,-u,__xray_init -Wl,--push-state,--no-as-needed -lfluoro-xray -Wl,--pop-state)
install(TARGETS fluoro_xray_shared fluoro_xray_static EXPORT fluoro)
