pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw>=0.188 libelf)
pkg_check_modules(liblzma REQUIRED IMPORTED_TARGET liblzma)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR NAMES libiberty/demangle.h demangle.h REQUIRED)
# Only the header: the library is loaded when it is needed.
find_path(DEBUGINFOD_INCLUDE_DIR elfutils/debuginfod.h REQUIRED)

fluoro_stage(names USES fluoro_sys PkgConfig::libdw PkgConfig::liblzma PkgConfig::zstd
  ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(fluoro_names SYSTEM PRIVATE
  ${IBERTY_INCLUDE_DIR} ${DEBUGINFOD_INCLUDE_DIR})
