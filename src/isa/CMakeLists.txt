find_library(ZYDIS_LIBRARY Zydis REQUIRED)
fluoro_stage(isa USES fluoro_base ${ZYDIS_LIBRARY})
