/* A module's DWARF is in custom sections, and its addresses count from the start of the code
 * section's contents. libdw reads only ELF, so the sections are wrapped in an ELF file in memory.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "names/demangle.h"
#include "names/sources.h"
#include "wasm/naming.h"

/* Many more than DWARF defines. */
#define MOST_SECTIONS 64

typedef VECTOR(Elf64_Shdr) header_list;

static void add_section(buffer *elf, header_list *headers, Elf64_Shdr header, const void *bytes)
{
    header.sh_offset = elf->count;
    vector_push(headers, header);
    buffer_bytes(elf, bytes, header.sh_size);
}

static struct elf_file wrap_in_elf(const struct wasm_module *module)
{
    auto_vector header_list headers = {0};
    auto_vector buffer names = {0};
    buffer elf = {0};
    vector_resize(&elf, sizeof(Elf64_Ehdr));
    vector_resize(&headers, 1);
    vector_resize(&names, 1);
    vector_each (section, &module->sections) {
        if (!wasm_span_starts(section->name, ".debug_") || headers.count > MOST_SECTIONS)
            continue;
        Elf64_Shdr header = {
            .sh_name = names.count, .sh_type = SHT_PROGBITS, .sh_size = section->contents.size};
        add_section(&elf, &headers, header, section->contents.bytes);
        buffer_bytes(&names, section->name.bytes, section->name.size);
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

static uint64_t code_offset(const struct wasm_module *module)
{
    return wasm_find_section(module, SECTION_CODE)->contents.bytes - module->file.bytes;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static int name_function(Dwarf_Die *entry, void *context)
{
    struct wasm_module *module = context;
    Dwarf_Addr address;
    if (dwarf_lowpc(entry, &address))
        return DWARF_CB_OK;
    uint64_t offset = code_offset(module) + address;
    size_t index = vector_lower_bound(&module->functions, offset, offset);
    if (index == module->functions.count)
        return DWARF_CB_OK;
    struct wasm_function *function = &module->functions.items[index];
    const char *symbol = text_of(entry, DW_AT_linkage_name) ?: text_of(entry, DW_AT_name);
    if (function->offset == offset && !function->name && symbol && *symbol)
        function->name = demangle(symbol);
    return DWARF_CB_OK;
}

static void read_names(struct wasm_module *module, const struct elf_file *file)
{
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        if (root.addr)
            dwarf_getfuncs(&root, name_function, module, 0);
    dwarf_end(dwarf);
}

static void read_sources(struct wasm_module *module, const struct elf_file *file)
{
    struct sources *sources = sources_open(file, NULL);
    uint64_t code = code_offset(module);
    for (size_t i = module->imported_functions; sources && i < module->functions.count; i++) {
        struct wasm_function *function = &module->functions.items[i];
        const char *path;
        if (sources_find(sources, function->offset - code, &path, &function->line))
            function->file = string_copy(path);
    }
    sources_close(sources);
}

void wasm_read_dwarf(struct wasm_module *module)
{
    if (!wasm_find_custom(module, ".debug_info") || !wasm_find_section(module, SECTION_CODE))
        return;
    struct elf_file file = wrap_in_elf(module);
    bool lacks_names = false;
    vector_each (function, &module->functions)
        lacks_names |= !function->name && function->body.size;
    if (lacks_names && file.elf)
        read_names(module, &file);
    read_sources(module, &file);
    elf_file_close(&file);
}
