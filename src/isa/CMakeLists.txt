# Debian's Zydis has no file for pkg-config.
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)
file(STRINGS ${ZYDIS_INCLUDE_DIR}/Zydis/Zydis.h definition REGEX "define ZYDIS_VERSION ")
string(REGEX MATCH "0x...." major "${definition}")
math(EXPR major "0 + ${major}")
if(major LESS 4)
  message(FATAL_ERROR "Zydis ${major} in ${ZYDIS_INCLUDE_DIR} is too old: fluoro needs Zydis 4. "
    "Build that, and name its folder with -DCMAKE_PREFIX_PATH in a new build folder.")
endif()

fluoro_stage(isa USES fluoro_base ${ZYDIS_LIBRARY})
target_include_directories(fluoro_isa SYSTEM PUBLIC ${ZYDIS_INCLUDE_DIR})
