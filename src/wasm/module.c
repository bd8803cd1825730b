#include "wasm/module.h"
#include "base/text.h"

#define CORE_VERSION 1
/* The upper half of a component's version. */
#define COMPONENT_LAYER 1
#define USUAL_PAGE_BITS 16

enum limits_flag {
    HAS_MAXIMUM = 1,
    IS_SHARED = 2,
    IS_64_BIT = 4,
    HAS_PAGE_SIZE = 8,
    LIMITS_FLAGS = 16,
};

unsigned wasm_section_rank(uint8_t id)
{
    static const uint8_t order[SECTION_IDS] = {
        SECTION_CUSTOM,  SECTION_TYPE,       SECTION_IMPORT, SECTION_FUNCTION, SECTION_TABLE,
        SECTION_MEMORY,  SECTION_TAG,        SECTION_GLOBAL, SECTION_EXPORT,   SECTION_START,
        SECTION_ELEMENT, SECTION_DATA_COUNT, SECTION_CODE,   SECTION_DATA,
    };
    return (const uint8_t *)memchr(order, id, sizeof order) - order;
}

static void skip_mutability(struct wasm_reader *reader)
{
    wasm_read_index(reader, 2, "kind of mutability");
}

static void skip_field(struct wasm_reader *reader)
{
    if (wasm_peek(reader) == TYPE_I8 || wasm_peek(reader) == TYPE_I16)
        wasm_read_byte(reader);
    else
        wasm_skip_value_type(reader);
    skip_mutability(reader);
}

static struct wasm_span read_value_types(struct wasm_reader *reader, uint32_t *count)
{
    *count = wasm_read_count(reader);
    const uint8_t *start = reader->in.at;
    for (uint32_t i = 0; i < *count; i++)
        wasm_skip_value_type(reader);
    return wasm_since(reader, start);
}

enum wasm_type_code wasm_type_at(struct wasm_span types, uint32_t index)
{
    struct wasm_fault fault = {0};
    struct wasm_reader reader = wasm_reader_over(types, &fault);
    while (index--)
        wasm_skip_value_type(&reader);
    return wasm_peek(&reader);
}

static void read_type(struct wasm_module *module, struct wasm_reader *reader)
{
    if (wasm_peek(reader) == TYPE_SUB || wasm_peek(reader) == TYPE_FINAL_SUB) {
        wasm_read_byte(reader);
        for (uint32_t left = wasm_read_count(reader); left; left--)
            wasm_read_u32(reader);
    }
    const uint8_t *start = reader->in.at;
    uint8_t code = wasm_read_byte(reader);
    struct wasm_type type = {.is_function = code == TYPE_FUNCTION};
    if (type.is_function) {
        type.parameters = read_value_types(reader, &type.parameter_count);
        if (type.parameter_count > WASM_MOST_PARAMETERS)
            wasm_fail(reader, start, "a function has more than 1,000 parameters");
        type.results = read_value_types(reader, &type.result_count);
    } else if (code == TYPE_STRUCT || code == TYPE_ARRAY) {
        for (uint32_t left = code == TYPE_ARRAY ? 1 : wasm_read_count(reader); left; left--)
            skip_field(reader);
    } else {
        wasm_fail(reader, start, "unknown kind of type 0x%02x", code);
    }
    vector_push(&module->types, type);
}

static void read_type_group(struct wasm_module *module, struct wasm_reader *reader)
{
    uint32_t left = 1;
    if (wasm_peek(reader) == TYPE_GROUP) {
        wasm_read_byte(reader);
        left = wasm_read_count(reader);
    }
    for (; left && wasm_is_sound(reader); left--)
        read_type(module, reader);
}

static struct wasm_memory read_limits(struct wasm_reader *reader)
{
    const uint8_t *start = reader->in.at;
    uint8_t flags = wasm_read_byte(reader);
    if (flags >= LIMITS_FLAGS)
        wasm_fail(reader, start, "unknown kind of limits 0x%02x", flags);
    uint64_t least = wasm_read_integer(reader, 64, false);
    if (flags & HAS_MAXIMUM)
        wasm_read_integer(reader, 64, false);
    uint32_t page_bits = flags & HAS_PAGE_SIZE
                             ? wasm_read_index(reader, USUAL_PAGE_BITS + 1, "page size of 2 to the")
                             : USUAL_PAGE_BITS;
    return (struct wasm_memory){flags & IS_64_BIT, flags & IS_SHARED, least << page_bits,
                                page_bits};
}

void wasm_skip_table_type(struct wasm_reader *reader)
{
    wasm_skip_reference_type(reader);
    read_limits(reader);
}

void wasm_skip_global_type(struct wasm_reader *reader)
{
    wasm_skip_value_type(reader);
    skip_mutability(reader);
}

static void read_memory(struct wasm_module *module, struct wasm_reader *reader)
{
    vector_push(&module->memories, read_limits(reader));
}

static void read_tag(struct wasm_module *module, struct wasm_reader *reader)
{
    wasm_read_index(reader, 1, "kind of tag");
    wasm_read_index(reader, module->types.count, "type");
}

static void read_function(struct wasm_module *module, struct wasm_reader *reader)
{
    const uint8_t *start = reader->in.at;
    uint32_t type = wasm_read_index(reader, module->types.count, "type");
    if (wasm_is_sound(reader) && !module->types.items[type].is_function)
        wasm_fail(reader, start, "type %u is not that of a function", type);
    if (module->functions.count == WASM_MOST_FUNCTIONS)
        wasm_fail(reader, start, "it has more than a million functions");
    vector_push(&module->functions, (struct wasm_function){.type = type, .is_selected = true});
}

static void read_import(struct wasm_module *module, struct wasm_reader *reader)
{
    uint64_t offset = reader->in.at - module->file.bytes;
    if (module->imports.count == WASM_MOST_IMPORTS)
        wasm_fail(reader, reader->in.at, "it has more than a million imports");
    struct wasm_import import;
    import.module = wasm_read_name(reader);
    import.name = wasm_read_name(reader);
    vector_push(&module->imports, import);
    switch (wasm_read_index(reader, KIND_TAG + 1, "kind of import")) {
    case KIND_FUNCTION:
        read_function(module, reader);
        vector_last(&module->functions)->offset = offset;
        vector_last(&module->functions)->import_module = import.module;
        vector_last(&module->functions)->import_name = import.name;
        module->imported_functions++;
        break;
    case KIND_TABLE:
        wasm_skip_table_type(reader);
        module->shares_table = true;
        break;
    case KIND_MEMORY:
        read_memory(module, reader);
        break;
    case KIND_GLOBAL:
        wasm_skip_global_type(reader);
        module->global_count++;
        break;
    default:
        read_tag(module, reader);
    }
}

static void read_export(struct wasm_module *module, struct wasm_reader *reader)
{
    struct wasm_export export = {.name = wasm_read_name(reader)};
    export.kind = wasm_read_index(reader, KIND_TAG + 1, "kind of export");
    if (export.kind == KIND_FUNCTION)
        export.index = wasm_read_index(reader, module->functions.count, "function");
    else if (export.kind == KIND_GLOBAL)
        export.index = wasm_read_index(reader, module->global_count, "global");
    else
        export.index = wasm_read_u32(reader);
    module->shares_table |= export.kind == KIND_TABLE;
    vector_push(&module->exports, export);
}

static void read_bodies(struct wasm_module *module, struct wasm_reader *reader)
{
    const uint8_t *start = reader->in.at;
    size_t count = wasm_read_count(reader);
    size_t declared = module->functions.count - module->imported_functions;
    if (count != declared)
        wasm_fail(reader, start, "it has code for %zu functions, but declares %zu", count,
                  declared);
    for (size_t i = 0; i < count && wasm_is_sound(reader); i++) {
        struct wasm_function *function = &module->functions.items[module->imported_functions + i];
        function->body = wasm_read_sized(reader);
        function->offset = function->body.bytes - module->file.bytes;
    }
}

static void read_contents(struct wasm_module *module, uint8_t id, struct wasm_reader *reader)
{
    static void (*const item_readers[SECTION_IDS])(struct wasm_module *, struct wasm_reader *) = {
        [SECTION_TYPE] = read_type_group,   [SECTION_IMPORT] = read_import,
        [SECTION_FUNCTION] = read_function, [SECTION_MEMORY] = read_memory,
        [SECTION_EXPORT] = read_export,     [SECTION_TAG] = read_tag,
    };
    if (item_readers[id]) {
        for (uint32_t left = wasm_read_count(reader); left && wasm_is_sound(reader); left--)
            item_readers[id](module, reader);
    } else if (id == SECTION_CODE) {
        read_bodies(module, reader);
    } else if (id == SECTION_START) {
        module->has_start = true;
        module->start = wasm_read_index(reader, module->functions.count, "function");
    } else {
        /* The rest hold expressions, and so are the rewriter's to read. */
        if (id == SECTION_GLOBAL)
            module->global_count += wasm_read_count(reader);
        return;
    }
    wasm_read_end(reader);
}

/* The number that a section starts with, or 0 if there is no such section. */
static uint32_t first_number(const struct wasm_module *module, uint8_t id, struct wasm_fault *fault)
{
    const struct wasm_section *section = wasm_find_section(module, id);
    if (!section)
        return 0;
    struct wasm_reader reader = wasm_reader_over(section->contents, fault);
    return wasm_read_u32(&reader);
}

static void check_counts(const struct wasm_module *module, struct wasm_reader *file)
{
    if (module->functions.count > module->imported_functions &&
        !wasm_find_section(module, SECTION_CODE))
        wasm_fail(file, file->in.at, "it ends early: its functions have no code");
    wasm_check_type_indices(file->fault, module->types.count);
    const struct wasm_section *declared = wasm_find_section(module, SECTION_DATA_COUNT);
    if (declared && first_number(module, SECTION_DATA_COUNT, file->fault) !=
                        first_number(module, SECTION_DATA, file->fault))
        wasm_fail(file, declared->contents.bytes, "the count of data segments is wrong");
}

static void read_sections(struct wasm_module *module, struct wasm_reader *file)
{
    unsigned last_rank = 0;
    while (cursor_left(&file->in) && wasm_is_sound(file)) {
        const uint8_t *start = file->in.at;
        struct wasm_section section = {.id = wasm_read_byte(file)};
        if (section.id >= SECTION_IDS) {
            wasm_fail(file, start, "unknown section %u", section.id);
            return;
        }
        struct wasm_reader reader = wasm_reader_over(wasm_read_sized(file), file->fault);
        if (section.id == SECTION_CUSTOM)
            section.name = wasm_read_name(&reader);
        else if (wasm_section_rank(section.id) <= last_rank)
            wasm_fail(&reader, start, "section %u is repeated or out of order", section.id);
        last_rank = MAX(last_rank, wasm_section_rank(section.id));
        section.whole = wasm_since(file, start);
        section.contents = wasm_rest(&reader);
        vector_push(&module->sections, section);
        read_contents(module, section.id, &reader);
    }
    check_counts(module, file);
}

static struct error *check_header(struct wasm_reader *reader)
{
    const uint8_t *magic = cursor_bytes(&reader->in, WASM_MAGIC_SIZE);
    uint32_t version = cursor_unsigned(&reader->in, sizeof version);
    if (reader->in.failed || memcmp(magic, WASM_MAGIC, WASM_MAGIC_SIZE) != 0)
        return error_hint(error_new("at offset 0x0: it doesn't start like a WebAssembly module"),
                          "name a binary .wasm file; wat2wasm makes one from text");
    if (version >> 16 == COMPONENT_LAYER)
        return error_hint(error_new("at offset 0x4: it is a component, not a core module"),
                          "build it for wasm32-wasip1, or instrument the modules inside it");
    if (version != CORE_VERSION)
        return error_hint(error_new("at offset 0x4: unknown version %u of the format", version),
                          "fluoro reads version 1, which all of WebAssembly 3.0 uses");
    return NULL;
}

static struct error *check_markers(const struct wasm_module *module)
{
    const struct wasm_section *marker = wasm_find_custom(module, WASM_OWN_SECTION);
    const uint8_t *at = marker ? marker->whole.bytes : NULL;
    /* These outlast a tool that strips custom sections. */
    vector_each (import, &module->imports)
        if (!at && wasm_span_is(import->module, WASM_OWN_SECTION))
            at = import->module.bytes;
    if (at)
        return error_hint(
            error_new("at offset 0x%tx: it is instrumented already", at - module->file.bytes),
            "name the original module");
    if ((marker = wasm_find_custom(module, "linking")) && !module->exports.count)
        return error_hint(error_new("at offset 0x%tx: it is an object file",
                                    marker->whole.bytes - module->file.bytes),
                          "link it first");
    return NULL;
}

static char *read_build_id(const struct wasm_module *module)
{
    const struct wasm_section *section = wasm_find_custom(module, "build_id");
    if (!section)
        return string_copy("");
    struct wasm_fault ignored = {0};
    struct wasm_reader reader = wasm_reader_over(section->contents, &ignored);
    struct wasm_span id = wasm_read_sized(&reader);
    return text_hex(id.bytes, id.size);
}

struct error *wasm_module_read(const char *path, struct wasm_span file, struct wasm_module *module)
{
    *module = (struct wasm_module){.path = path, .file = file};
    struct wasm_fault fault = {0};
    struct wasm_reader reader = wasm_reader_over(file, &fault);
    struct error *err = check_header(&reader);
    if (err)
        return err;
    read_sections(module, &reader);
    module->build_id = read_build_id(module);
    return fault.at ? wasm_fault_error(&fault, file.bytes) : check_markers(module);
}

void wasm_module_free(struct wasm_module *module)
{
    vector_each (function, &module->functions) {
        free(function->name);
        free(function->file);
    }
    free(module->build_id);
    vector_free(&module->sections);
    vector_free(&module->types);
    vector_free(&module->functions);
    vector_free(&module->imports);
    vector_free(&module->exports);
    vector_free(&module->memories);
    vector_free(&module->blocks);
}

const struct wasm_section *wasm_find_section(const struct wasm_module *module, uint8_t id)
{
    vector_each (section, &module->sections)
        if (section->id == id)
            return section;
    return NULL;
}

const struct wasm_section *wasm_find_custom(const struct wasm_module *module, const char *name)
{
    vector_each (section, &module->sections)
        if (wasm_span_is(section->name, name))
            return section;
    return NULL;
}

const struct wasm_export *wasm_find_export(const struct wasm_module *module, const char *name,
                                           enum wasm_kind kind)
{
    vector_each (export, &module->exports)
        if (export->kind == kind && wasm_span_is(export->name, name))
            return export;
    return NULL;
}
