#include "wasm/rewrite.h"

#include <inttypes.h>

#include "base/text.h"
#include "wasm/rewriter.h"

/* Of the description, and of the imports that go with it. js/probes.mjs checks it. */
#define DESCRIPTION_VERSION 1

/* Custom sections that hold offsets into the code, or point to files that do. */
static const char *const stale_prefixes[] = {
    ".debug_", ".zdebug_", "external_debug_info", "sourceMappingURL", "metadata.code.",
    "reloc.",  "linking",  "compilationHints",
};

struct assembly {
    struct rewriter rewriter;
    struct wasm_rewritten *result;
    buffer code;    /* the contents of the new code section */
    buffer scratch; /* those of any other */
    buffer dropped; /* the names of sections, with commas */
};

static bool is_stale(struct wasm_span name)
{
    for (size_t i = 0; i < COUNT_OF(stale_prefixes); i++)
        if (wasm_span_starts(name, stale_prefixes[i]))
            return true;
    return false;
}

static void emit_section(struct assembly *assembly, uint8_t id, buffer *contents)
{
    vector_push(&assembly->result->bytes, id);
    buffer_sized(&assembly->result->bytes, contents->items, contents->count);
    contents->count = 0;
}

static void emit_custom(struct assembly *assembly, const struct wasm_section *section)
{
    if (wasm_span_is(section->name, "name")) {
        wasm_emit_name(&assembly->scratch, "name");
        if (rewrite_names(&assembly->rewriter, section->contents, &assembly->scratch)) {
            emit_section(assembly, SECTION_CUSTOM, &assembly->scratch);
            return;
        }
        assembly->scratch.count = 0;
    } else if (!is_stale(section->name)) {
        buffer_bytes(&assembly->result->bytes, section->whole.bytes, section->whole.size);
        return;
    }
    if (assembly->dropped.count)
        buffer_text(&assembly->dropped, ", ");
    buffer_bytes(&assembly->dropped, section->name.bytes, section->name.size);
}

static void emit_standard(struct assembly *assembly, uint8_t id, struct wasm_span contents)
{
    /* WASI can't be called before _start, which therefore runs the start function. */
    if (id == SECTION_START && assembly->rewriter.options->host == HOST_WASI)
        return;
    if (id != SECTION_CODE)
        rewrite_section(&assembly->rewriter, id, contents, &assembly->scratch);
    size_t code_size = assembly->code.count;
    emit_section(assembly, id, id == SECTION_CODE ? &assembly->code : &assembly->scratch);
    for (size_t i = 0; id == SECTION_CODE && i < assembly->result->bodies.count; i++)
        assembly->result->bodies.items[i] += assembly->result->bytes.count - code_size;
}

/* The sections between two ranks, which the module lacks, where something was added to them. */
static void emit_missing(struct assembly *assembly, unsigned after, unsigned before)
{
    for (unsigned rank = after + 1; rank < before; rank++)
        for (unsigned id = 0; id < SECTION_IDS; id++)
            if (wasm_section_rank(id) == rank && assembly->rewriter.added[id].count)
                emit_standard(assembly, id, (struct wasm_span){0});
}

static void emit_sections(struct assembly *assembly)
{
    const struct wasm_module *module = assembly->rewriter.module;
    /* The name section must follow all the standard ones, and dylink.0 must precede them. */
    const struct wasm_section *last_standard = NULL;
    vector_each (section, &module->sections)
        if (section->id != SECTION_CUSTOM)
            last_standard = section;
    unsigned rank = 0;
    vector_each (section, &module->sections) {
        if (section->id == SECTION_CUSTOM) {
            emit_custom(assembly, section);
            continue;
        }
        emit_missing(assembly, rank, wasm_section_rank(section->id));
        emit_standard(assembly, section->id, section->contents);
        rank = wasm_section_rank(section->id);
        if (section == last_standard)
            emit_missing(assembly, rank, SECTION_IDS);
    }
    if (!last_standard)
        emit_missing(assembly, 0, SECTION_IDS);
}

static void describe_function(buffer *json, const struct wasm_function *function)
{
    if (!function->is_selected) {
        buffer_text(json, "null");
        return;
    }
    buffer_format(json, "[%" PRIu64 ",%zu,%u,", function->offset, function->body.size,
                  function->line);
    text_append_json(json, function->name ? function->name : "");
    vector_push(json, ',');
    text_append_json(json, function->file ? function->file : "");
    vector_push(json, ']');
}

/* The exports that no indirect call of the guest's can lead to. Any may, by way of a function that
 * is not traced, or one that the host put in a table. */
static void describe_direct_exports(const struct assembly *assembly, buffer *json)
{
    const struct wasm_module *module = assembly->rewriter.module;
    if (module->shares_table || assembly->result->traced < module->functions.count)
        return;
    const char *comma = "";
    vector_each (export, &module->exports) {
        if (export->kind != KIND_FUNCTION || assembly->rewriter.is_referenced[export->index])
            continue;
        buffer_format(json, "%s%u", comma, export->index);
        comma = ",";
    }
}

static void describe_pace(const struct wasm_module *module, double budget, buffer *json)
{
    buffer_format(json, ",\"pace\":{\"budget\":%g,\"timed\":[", budget);
    for (size_t i = 0, count = 0; i < module->functions.count; i++)
        if (module->functions.items[i].is_always_timed)
            buffer_format(json, "%s%zu", count++ ? "," : "", i);
    buffer_text(json, "]}");
}

/* All that a host needs to write a trace, as JSON. */
static void emit_description(struct assembly *assembly)
{
    const struct wasm_module *module = assembly->rewriter.module;
    const struct wasm_rewrite_options *options = assembly->rewriter.options;
    buffer *json = &assembly->scratch;
    wasm_emit_name(json, WASM_OWN_SECTION);
    buffer_format(json,
                  "{\"version\":%d,\"clock\":\"%s\",\"buildId\":\"%s\","
                  "\"imports\":%u,\"refused\":%u,\"path\":",
                  DESCRIPTION_VERSION,
                  options->counts_only || options->starts_counted ? "none"
                  : options->is_paced                             ? "auto"
                                                                  : "exact",
                  module->build_id, module->imported_functions, assembly->result->refused);
    text_append_json(json, module->path);
    if (options->is_paced)
        describe_pace(module, options->budget, json);
    buffer_text(json, ",\"directExports\":[");
    describe_direct_exports(assembly, json);
    buffer_text(json, "],\"functions\":[");
    vector_each (function, &module->functions) {
        if (function != module->functions.items)
            vector_push(json, ',');
        describe_function(json, function);
    }
    buffer_text(json, "]}");
    emit_section(assembly, SECTION_CUSTOM, json);
}

static void take_notes(const struct assembly *assembly)
{
    struct wasm_rewritten *result = assembly->result;
    if (assembly->dropped.count && assembly->rewriter.options->host == HOST_EMBEDDER)
        vector_push(&result->notes,
                    string_format("dropped the sections that no longer match the code: %.*s",
                                  (int)assembly->dropped.count, assembly->dropped.items));
    if (result->refused)
        vector_push(&result->notes,
                    string_format("%u function(s) are not traced: probes would take them past an "
                                  "engine's limit on size or on locals",
                                  result->refused));
}

static struct error *assemble(struct assembly *assembly)
{
    struct rewriter *rewriter = &assembly->rewriter;
    const struct wasm_module *module = rewriter->module;
    struct wasm_rewritten *result = assembly->result;
    if (rewriter->options->host == HOST_WASI) {
        struct error *err = probes_add_for_wasi(rewriter);
        if (err)
            return err;
    } else {
        probes_add_for_imports(rewriter);
    }

    if (module->blocks.count &&
        module->global_count + (size_t)rewriter->added[SECTION_GLOBAL].count > WASM_MOST_GLOBALS)
        return error_hint(error_new("its %zu blocks would take more counters than an engine allows",
                                    module->blocks.count),
                          "name fewer functions with --blocks");

    /* The code comes first, since it adds types. */
    const struct additions *added = &rewriter->added[SECTION_CODE];
    buffer_varint(&assembly->code,
                  module->functions.count - module->imported_functions + added->count);
    result->refused = rewrite_bodies(rewriter, &assembly->code, &result->bodies);
    buffer_bytes(&assembly->code, added->bytes.items, added->bytes.count);
    vector_each (function, &module->functions)
        result->traced += function->is_selected;

    buffer_bytes(&result->bytes, module->file.bytes, WASM_HEADER_SIZE);
    emit_sections(assembly);
    emit_description(assembly);
    take_notes(assembly);
    wasm_check_type_indices(&rewriter->fault, module->types.count);
    return wasm_fault_error(&rewriter->fault, module->file.bytes);
}

struct error *wasm_rewrite(struct wasm_module *module, const struct wasm_rewrite_options *options,
                           struct wasm_rewritten *result)
{
    *result = (struct wasm_rewritten){0};
    auto_free uint32_t *counters =
        allocate(module->functions.count + module->blocks.count + 1, sizeof *counters);
    auto_free uint32_t *stand_ins = allocate(module->imported_functions + 1, sizeof *stand_ins);
    auto_free uint32_t *result_types = allocate(module->types.count + 1, sizeof *result_types);
    auto_free bool *is_wrapped = allocate(module->functions.count + 1, sizeof *is_wrapped);
    auto_free bool *is_referenced = allocate(module->functions.count + 1, sizeof *is_referenced);
    struct assembly assembly = {.rewriter = {.module = module,
                                             .options = options,
                                             .counters = counters,
                                             .stand_ins = stand_ins,
                                             .result_types = result_types,
                                             .is_wrapped = is_wrapped,
                                             .is_referenced = is_referenced},
                                .result = result};
    struct error *err = assemble(&assembly);
    for (size_t id = 0; id < SECTION_IDS; id++)
        vector_free(&assembly.rewriter.added[id].bytes);
    vector_free(&assembly.rewriter.added_names.bytes);
    vector_free(&assembly.code);
    vector_free(&assembly.scratch);
    vector_free(&assembly.dropped);
    return err;
}

void wasm_rewritten_free(struct wasm_rewritten *result)
{
    vector_free_all(&result->notes);
    vector_free(&result->bytes);
    vector_free(&result->bodies);
}
