/* libdw reads only ELF, so the sections are wrapped in an ELF file in memory. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "names/bare_dwarf.h"
#include "names/elf/sources.h"

/* Many more than DWARF defines. */
#define MOST_SECTIONS 64

struct bare_dwarf {
    struct elf_file file;
    struct sources *sources; /* or NULL */
};

struct visit {
    bare_function_visitor *visit;
    void *context;
};

typedef VECTOR(Elf64_Shdr) header_list;

static void add_section(buffer *elf, header_list *headers, Elf64_Shdr header, const void *bytes)
{
    header.sh_offset = elf->count;
    vector_push(headers, header);
    buffer_bytes(elf, bytes, header.sh_size);
}

static struct elf_file wrap_in_elf(const struct bare_section *sections, size_t count)
{
    auto_vector header_list headers = {0};
    auto_vector buffer names = {0};
    buffer elf = {0};
    vector_resize(&elf, sizeof(Elf64_Ehdr));
    vector_resize(&headers, 1);
    vector_resize(&names, 1);
    for (const struct bare_section *section = sections;
         section < sections + MIN(count, MOST_SECTIONS); section++) {
        Elf64_Shdr header = {
            .sh_name = names.count, .sh_type = SHT_PROGBITS, .sh_size = section->size};
        add_section(&elf, &headers, header, section->bytes);
        buffer_bytes(&names, section->name, section->name_size);
        vector_push(&names, 0);
        /* libdw trusts a string at the end of a section to end. */
        vector_push(&elf, 0);
    }
    add_section(&elf, &headers, (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_size = names.count},
                names.items);
    vector_resize(&elf, ALIGN_UP(elf.count, _Alignof(Elf64_Shdr)));
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_version = EV_CURRENT,
        .e_shoff = elf.count,
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = headers.count,
        .e_shstrndx = headers.count - 1,
    };
    memcpy(elf.items, &header, sizeof header);
    buffer_bytes(&elf, headers.items, headers.count * sizeof(Elf64_Shdr));
    return elf_file_adopt(NULL, elf.items, elf.count);
}

struct bare_dwarf *bare_dwarf_open(const struct bare_section *sections, size_t count)
{
    struct bare_dwarf *dwarf = allocate(1, sizeof *dwarf);
    dwarf->file = wrap_in_elf(sections, count);
    dwarf->sources = sources_open(&dwarf->file, NULL);
    return dwarf;
}

void bare_dwarf_close(struct bare_dwarf *dwarf)
{
    sources_close(dwarf->sources);
    elf_file_close(&dwarf->file);
    free(dwarf);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static int visit_function(Dwarf_Die *entry, void *context)
{
    const struct visit *visit = context;
    const char *symbol = text_of(entry, DW_AT_linkage_name) ?: text_of(entry, DW_AT_name);
    Dwarf_Addr address;
    if (symbol && *symbol && dwarf_lowpc(entry, &address) == 0)
        visit->visit(visit->context, address, symbol);
    return DWARF_CB_OK;
}

void bare_dwarf_each_function(struct bare_dwarf *dwarf, bare_function_visitor *visit, void *context)
{
    Dwarf *units = dwarf->sources ? dwarf_begin_elf(dwarf->file.elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         units && dwarf_get_units(units, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        if (root.addr)
            dwarf_getfuncs(&root, visit_function, &(struct visit){visit, context}, 0);
    dwarf_end(units);
}

bool bare_dwarf_source(struct bare_dwarf *dwarf, uint64_t address, const char **file,
                       uint32_t *line)
{
    return dwarf->sources && sources_find(dwarf->sources, address, file, line);
}
