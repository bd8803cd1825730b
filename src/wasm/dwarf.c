/* A module's DWARF is in custom sections, and its addresses count from the start of the code
 * section's contents. */
#include "names/bare_dwarf.h"
#include "names/demangle.h"
#include "wasm/naming.h"

struct bare_dwarf *wasm_open_dwarf(const struct wasm_module *module)
{
    if (!wasm_find_custom(module, ".debug_info") || !wasm_find_section(module, SECTION_CODE))
        return NULL;
    auto_vector VECTOR(struct bare_section) sections = {0};
    vector_each (section, &module->sections)
        if (wasm_span_starts(section->name, ".debug_"))
            vector_push(&sections,
                        (struct bare_section){section->name.bytes, section->name.size,
                                              section->contents.bytes, section->contents.size});
    return bare_dwarf_open(sections.items, sections.count);
}

uint64_t wasm_code_offset(const struct wasm_module *module)
{
    return wasm_find_section(module, SECTION_CODE)->contents.bytes - module->file.bytes;
}

static void name_function(void *context, uint64_t address, const char *symbol)
{
    struct wasm_module *module = context;
    uint64_t offset = wasm_code_offset(module) + address;
    size_t index = vector_lower_bound(&module->functions, offset, offset);
    if (index == module->functions.count)
        return;
    struct wasm_function *function = &module->functions.items[index];
    if (function->offset == offset && !function->name)
        function->name = demangle(symbol);
}

void wasm_read_dwarf(struct wasm_module *module)
{
    struct bare_dwarf *dwarf = wasm_open_dwarf(module);
    if (!dwarf)
        return;
    bool lacks_names = false;
    vector_each (function, &module->functions)
        lacks_names |= !function->name && function->body.size;
    if (lacks_names)
        bare_dwarf_each_function(dwarf, name_function, module);

    uint64_t code = wasm_code_offset(module);
    for (size_t i = module->imported_functions; i < module->functions.count; i++) {
        struct wasm_function *function = &module->functions.items[i];
        const char *path;
        if (bare_dwarf_source(dwarf, function->offset - code, &path, &function->line))
            function->file = string_copy(path);
    }
    bare_dwarf_close(dwarf);
}
