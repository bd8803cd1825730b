/* Reads the table of sleds that clang's -fxray-instrument leaves, and that stripping keeps. */
#include "binary/elf/tables.h"

/* From this version on, which LLVM 11 brought, each address is relative to its own field. */
#define RELATIVE_VERSION 2

struct entry {
    uint64_t sled, function;
    uint8_t kind, is_always_instrumented, version;
    uint8_t unused[13];
};

static int by_address_then_kind(const void *left, const void *right)
{
    const struct sled *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->kind, b->kind);
}

void sleds_read(const struct image *image, sled_list *sleds)
{
    Elf64_Shdr section;
    if (!elf_section_named(image, "xray_instr_map", &section))
        return;
    struct cursor table = elf_file_range(image, section.sh_offset, section.sh_size);
    uint64_t place = section.sh_addr;
    for (struct entry entry; table_next(&table, &entry, sizeof entry); place += sizeof entry) {
        uint64_t address = entry.sled + (entry.version >= RELATIVE_VERSION ? place : 0);
        if (entry.kind < SLED_KIND_COUNT && range_contains(image->code_span, address))
            vector_push(sleds, (struct sled){address, entry.kind});
    }
    vector_sort(sleds, by_address_then_kind);
}

/* The table's version doesn't tell. But the compilers that pass 64 bits also write an index of
 * functions that needs no relocation. */
bool sleds_have_narrow_events(const struct image *image)
{
    Elf64_Shdr index;
    return !elf_section_named(image, "xray_fn_idx", &index) || (index.sh_flags & SHF_WRITE);
}
