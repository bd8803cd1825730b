/* The code of the probes, and what they need from a host that supplies imports. */
#include "wasm/rewriter.h"

/* Keeps the functions that read them far below an engine's limit on size. */
#define COUNTERS_IN_ONE_FUNCTION 4096

void probe_set_activity(const struct rewriter *rewriter, buffer *code, enum activity activity)
{
    if (rewriter->options->host == HOST_EMBEDDER)
        EMIT(code, OP_I32_CONST, activity, OP_GLOBAL_SET, rewriter->activity);
}

void probe_count(const struct rewriter *rewriter, buffer *code, uint32_t counter)
{
    uint32_t global = rewriter->counters[counter];
    EMIT(code, OP_GLOBAL_GET, global, OP_I64_CONST, 1, OP_I64_ADD, OP_GLOBAL_SET, global);
}

void probe_entry(const struct rewriter *rewriter, buffer *code, uint32_t function, uint32_t frame)
{
    if (rewriter->options->counts_only) {
        probe_count(rewriter, code, function);
        return;
    }
    EMIT(code, OP_I32_CONST, function);
    if (rewriter->options->host == HOST_EMBEDDER)
        EMIT(code, OP_GLOBAL_GET, rewriter->activity);
    else
        EMIT(code, OP_I32_CONST, ACTIVITY_CALLING);
    /* Before the call, since that is where the stack overflows. */
    probe_set_activity(rewriter, code, ACTIVITY_RUNNING);
    EMIT(code, OP_CALL, rewriter->probes.enter, OP_LOCAL_SET, frame);
}

/* if (!counter) counter = (frame = enter(function)) < 0; else counter++, frame = ~depth(); */
void probe_paced_entry(const struct rewriter *rewriter, buffer *code, uint32_t function,
                       uint32_t frame, bool has_landings)
{
    uint32_t counter = rewriter->counters[function];
    EMIT(code, OP_GLOBAL_GET, counter, OP_I64_EQZ, OP_IF, TYPE_NONE);
    probe_entry(rewriter, code, function, frame);
    EMIT(code, OP_I32_CONST, 0, OP_LOCAL_GET, frame, OP_I32_GT_S, OP_I64_EXTEND_U);
    EMIT(code, OP_GLOBAL_SET, counter, OP_ELSE);
    probe_count(rewriter, code, function);
    if (has_landings)
        EMIT(code, OP_I32_CONST, -1, OP_CALL, rewriter->probes.depth, OP_I32_SUB, OP_LOCAL_SET,
             frame);
    EMIT(code, OP_END);
}

void probe_exit(const struct rewriter *rewriter, buffer *code, uint32_t frame)
{
    if (rewriter->options->is_paced)
        EMIT(code, OP_LOCAL_GET, frame, OP_I32_CONST, 0, OP_I32_GT_S, OP_IF, TYPE_NONE);
    EMIT(code, OP_LOCAL_GET, frame, OP_CALL, rewriter->probes.leave);
    if (rewriter->options->is_paced)
        EMIT(code, OP_END);
    probe_set_activity(rewriter, code, ACTIVITY_CALLING);
}

uint32_t probes_add_counters(struct rewriter *rewriter)
{
    const struct wasm_module *module = rewriter->module;
    uint32_t type = rewriter_add_type(rewriter, ">");
    bool counts_calls = rewriter->options->counts_only || rewriter->options->is_paced;
    size_t count = module->functions.count + module->blocks.count;
    auto_vector buffer all = {0};
    auto_vector buffer some = {0};
    for (uint32_t i = 0; i < count; i++) {
        bool is_block = i >= module->functions.count;
        int64_t none = !is_block && rewriter->options->is_paced;
        if (is_block || (counts_calls && module->functions.items[i].is_selected)) {
            uint32_t counter = rewriter->counters[i] = rewriter_add_global(rewriter, TYPE_I64);
            EMIT(&some, OP_GLOBAL_GET, counter, OP_I64_CONST, none, OP_I64_GT_U, OP_IF, TYPE_NONE);
            EMIT(&some, OP_I32_CONST, i, OP_GLOBAL_GET, counter, OP_I64_CONST, none, OP_I64_SUB);
            EMIT(&some, OP_CALL, rewriter->probes.count);
            EMIT(&some, OP_I64_CONST, none, OP_GLOBAL_SET, counter, OP_END);
        }
        if ((i + 1) % COUNTERS_IN_ONE_FUNCTION == 0 || i + 1 == count) {
            uint32_t part = rewriter_add_function(rewriter, "fluoro.some_counts", type, "", &some);
            EMIT(&all, OP_CALL, part);
        }
    }
    return rewriter_add_function(rewriter, "fluoro.counts", type, "", &all);
}

void probes_add_stand_in(struct rewriter *rewriter, uint32_t import, const buffer *before,
                         const buffer *after)
{
    const struct wasm_function *function = &rewriter->module->functions.items[import];
    bool is_timed = function->is_selected && !rewriter->options->counts_only;
    uint32_t parameters = rewriter->module->types.items[function->type].parameter_count;
    uint32_t frame = parameters;
    rewriter->stand_ins[import] = import;
    if (!function->is_selected && !before->count && !after->count)
        return;

    auto_vector buffer code = {0};
    if (is_timed && rewriter->options->is_paced)
        probe_paced_entry(rewriter, &code, import, frame, false);
    else if (function->is_selected)
        probe_entry(rewriter, &code, import, frame);
    probe_values(rewriter, &code, import, MOMENT_ENTRY);
    if (is_timed)
        probe_set_activity(rewriter, &code, ACTIVITY_CALLING);
    buffer_bytes(&code, before->items, before->count);
    for (uint32_t i = 0; i < parameters; i++)
        EMIT(&code, OP_LOCAL_GET, i);
    EMIT(&code, OP_CALL, import);
    buffer_bytes(&code, after->items, after->count);
    probe_values(rewriter, &code, import, MOMENT_RETURN);
    if (is_timed)
        probe_exit(rewriter, &code, frame);
    rewriter->stand_ins[import] =
        rewriter_add_function(rewriter, "fluoro.import", function->type, "i", &code);
}

void probes_add_for_imports(struct rewriter *rewriter)
{
    struct probe_functions *probes = &rewriter->probes;
    if (!rewriter->options->counts_only) {
        probes->enter = rewriter_add_import(rewriter, WASM_OWN_SECTION, "enter", "ii>i");
        probes->leave = rewriter_add_import(rewriter, WASM_OWN_SECTION, "leave", "i>");
        probes->unwind = rewriter_add_import(rewriter, WASM_OWN_SECTION, "unwind", "i>");
        probes->depth = rewriter_add_import(rewriter, WASM_OWN_SECTION, "depth", ">i");
        rewriter->activity = rewriter_add_global(rewriter, TYPE_I32);
    }
    if (probes_need_values(rewriter))
        probes->word = rewriter_add_import(rewriter, WASM_OWN_SECTION, "word", "ii>");
    if (rewriter->options->counts_only || rewriter->options->is_paced ||
        rewriter->module->blocks.count) {
        probes->count = rewriter_add_import(rewriter, WASM_OWN_SECTION, "count", "iI>");
        struct additions *exports = &rewriter->added[SECTION_EXPORT];
        wasm_emit_name(&exports->bytes, "fluoro.counts");
        vector_push(&exports->bytes, KIND_FUNCTION);
        buffer_varint(&exports->bytes, probes_add_counters(rewriter));
        exports->count++;
    }
    if (probes_need_values(rewriter))
        probes_add_value(rewriter);
    for (uint32_t i = 0; i < rewriter->module->imported_functions; i++)
        probes_add_stand_in(rewriter, i, &(buffer){0}, &(buffer){0});
}
