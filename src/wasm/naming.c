#include "wasm/naming.h"

#include "base/buffer.h"
#include "names/demangle.h"

#define RUST_HASH_DIGITS 16

static bool ends_in_rust_hash(const char *name)
{
    const char *hash = strrchr(name, ':');
    return hash && hash > name && strncmp(hash - 1, "::h", 3) == 0 &&
           strlen(hash + 2) == RUST_HASH_DIGITS &&
           strspn(hash + 2, "0123456789abcdef") == RUST_HASH_DIGITS;
}

/* The linker takes a Rust symbol for C++, which leaves its escapes and its hash. Mangled again, it
 * can be read as Rust. */
static char *finish_rust_name(const char *name)
{
    auto_vector buffer symbol = {0};
    buffer_text(&symbol, "_ZN");
    for (const char *part = name, *end; part; part = end ? end + 2 : NULL) {
        end = strstr(part, "::");
        int size = end ? end - part : (int)strlen(part);
        buffer_format(&symbol, "%d%.*s", size, size, part);
    }
    buffer_string(&symbol, "E");
    auto_free char *demangled = demangle((const char *)symbol.items);
    if (!ends_in_rust_hash(demangled) && strcmp(demangled, (const char *)symbol.items) != 0)
        return take(demangled);
    return string_format("%.*s", (int)(strrchr(name, ':') - 1 - name), name);
}

static void offer_name(struct wasm_function *function, struct wasm_span name)
{
    if (function->name || !name.size || !*name.bytes)
        return;
    auto_free char *text = string_of_bytes(name.bytes, name.size);
    function->name = ends_in_rust_hash(text) ? finish_rust_name(text) : demangle(text);
}

static void read_name_section(struct wasm_module *module, const struct wasm_section *section)
{
    struct wasm_fault fault = {0};
    struct wasm_reader parts = wasm_reader_over(section->contents, &fault);
    while (cursor_left(&parts.in) && !fault.at) {
        uint8_t part = wasm_read_byte(&parts);
        struct wasm_reader names = wasm_reader_over(wasm_read_sized(&parts), &fault);
        for (uint32_t left = part == NAMES_OF_FUNCTIONS ? wasm_read_count(&names) : 0; left;
             left--) {
            uint32_t index = wasm_read_u32(&names);
            struct wasm_span name = wasm_read_sized(&names);
            if (index < module->functions.count)
                offer_name(&module->functions.items[index], name);
        }
    }
}

void wasm_name_functions(struct wasm_module *module)
{
    const struct wasm_section *names = wasm_find_custom(module, "name");
    if (names)
        read_name_section(module, names);
    wasm_read_dwarf(module);
    vector_each (function, &module->functions)
        offer_name(function, function->import_name);
    vector_each (export, &module->exports)
        if (export->kind == KIND_FUNCTION)
            offer_name(&module->functions.items[export->index], export->name);
}
