/* Puts a function's code together with its counts, and writes that as JSON. */
#include "cli/commands/annotate.h"
#include "source/modules/block_finder.h"

/* Enough to cover nearly all that ran, where a function has few paths that matter. */
#define JSON_MOST_PATHS 100

static uint64_t samples_in(const struct map *samples, const struct annotated_insn *insn)
{
    uint64_t sum = 0;
    for (uint64_t at = insn->address; samples->count && at - insn->address < insn->insn.length;) {
        const uint64_t *count = map_find(samples, at++);
        sum += count ? *count : 0;
    }
    return sum;
}

static void decode_block(struct annotation *annotation, uint32_t index)
{
    const struct basic_block *extent = &annotation->graph->blocks.items[index];
    struct annotated_block block = {.first = annotation->insns.count};
    for (uint64_t at = extent->address; at - extent->address < extent->size;) {
        struct cursor code = listing_code_at(&annotation->listing, at);
        struct annotated_insn insn = {.address = at};
        bool is_known = cursor_left(&code) &&
                        insn_decode(code.at, cursor_left(&code), at, &insn.insn) &&
                        insn_disassemble(code.at, cursor_left(&code), at, &insn.text);
        if (!is_known)
            insn =
                (struct annotated_insn){.address = at, .text.mnemonic = "(code not in the trace)"};
        insn.samples = samples_in(&annotation->profile.samples, &insn);
        insn.samples_beneath = samples_in(&annotation->profile.samples_beneath, &insn);
        block.heat += annotation->is_sampled ? insn.samples : annotation->profile.runs[index];
        block.count++;
        vector_push(&annotation->insns, insn);
        /* Blocks that overlap could otherwise make a small file take any amount of memory. */
        if (!is_known || annotation->insns.count > ANNOTATION_MOST_INSNS)
            break;
        at += insn.insn.length;
    }
    annotation->heat += block.heat;
    vector_push(&annotation->blocks, block);
}

uint64_t annotation_path_heat(const struct annotation *annotation, const struct block_path *path)
{
    uint64_t insns = 0;
    vector_each (block, &path->blocks)
        insns += annotation->blocks.items[*block].count;
    return insns * path->count;
}

static int hotter_first(const void *left, const void *right, void *annotation)
{
    const struct block_path *a = left, *b = right;
    return COMPARE(annotation_path_heat(annotation, b), annotation_path_heat(annotation, a))
               ?: COMPARE(a->blocks.items[0], b->blocks.items[0]);
}

struct error *annotation_build(struct reading *reading, const struct selection *selection,
                               const struct block_graphs *graphs, uint32_t function,
                               struct annotation *annotation)
{
    struct trace *trace = reading->trace;
    const struct trace_function *described = &trace->described.functions.items[function];
    *annotation =
        (struct annotation){.trace = trace,
                            .function = described,
                            .graph = block_graph_of(graphs, function),
                            .found = {.function = function, .origin = described->address}};
    trace->damaged |= !listing_load(&annotation->listing, &trace->described, function);
    annotation->is_sampled = !annotation->graph;
    if (annotation->is_sampled) {
        blocks_find(&annotation->listing, &described->address, 1, &annotation->found);
        annotation->graph = &annotation->found;
    }
    vector_each (other, &trace->described.functions)
        if (other->module == described->module && other->address != UINT64_MAX)
            *map_insert(&annotation->function_names, other->address) = other->id + 1;
    struct error *error = block_profile_build(trace, selection, graphs, annotation->graph,
                                              reading->progress, &annotation->profile);
    for (uint32_t i = 0; i < annotation->graph->blocks.count; i++)
        decode_block(annotation, i);
    path_list *paths = &annotation->profile.paths;
    if (paths->count)
        qsort_r(paths->items, paths->count, sizeof *paths->items, hotter_first, annotation);
    if (!error && annotation->insns.count > ANNOTATION_MOST_INSNS)
        error = error_new("%s has more than the limit of %d instructions",
                          trace_function_name(trace, function), ANNOTATION_MOST_INSNS);
    return error;
}

void annotation_free(struct annotation *annotation)
{
    block_graph_free(&annotation->found);
    listing_free(&annotation->listing);
    block_profile_free(&annotation->profile);
    vector_free(&annotation->insns);
    vector_free(&annotation->blocks);
    map_free(&annotation->function_names);
}

const char *annotation_method(const struct annotation *annotation)
{
    static const char *const names[] = {[BLOCKS_BY_PROBES] = "probes",
                                        [BLOCKS_BY_SINGLE_STEPS] = "single steps",
                                        [BLOCKS_BY_BRANCH_STEPS] = "branch steps"};
    uint32_t method = annotation->graph->method;
    return annotation->is_sampled     ? "samples"
           : method < COUNT_OF(names) ? names[method]
                                      : "unknown";
}

const char *annotation_reference(const struct annotation *annotation, const struct insn *insn)
{
    const uint64_t addresses[] = {insn->target, insn->constants[0], insn->constants[1]};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        const char *label = listing_label_at(&annotation->listing, addresses[i]);
        if (addresses[i] && label)
            return label;
    }
    const uint64_t *function = insn->target && insn->target != UINT64_MAX
                                   ? map_find(&annotation->function_names, insn->target)
                                   : NULL;
    return function ? trace_function_name(annotation->trace, *function - 1) : NULL;
}

uint32_t annotation_target(const struct annotation *annotation, const struct insn *insn)
{
    if (!insn_has_target(insn->kind) || insn->kind == INSN_CALL)
        return NO_BLOCK;
    uint32_t block = block_graph_find(annotation->graph, insn->target);
    return block != NO_BLOCK && annotation->graph->blocks.items[block].address == insn->target
               ? block
               : NO_BLOCK;
}

uint64_t annotation_taken(const struct annotation *annotation, uint32_t from, uint32_t to)
{
    size_t count;
    const struct block_count *edges = block_profile_edges(&annotation->profile, from, &count);
    uint64_t others = annotation->profile.runs[from];
    for (size_t i = 0; i < count; i++) {
        if (edges[i].to == to)
            return edges[i].count;
        others -= MIN(others, edges[i].count);
    }
    return to == NO_BLOCK ? others : 0;
}

static void write_insn(struct json *json, const struct annotation *annotation,
                       const struct annotated_insn *insn)
{
    auto_free char *text = string_format("%s%s%s", insn->text.mnemonic,
                                         *insn->text.operands ? " " : "", insn->text.operands);
    const char *reference = annotation_reference(annotation, &insn->insn);
    const struct source_line *line = listing_line_at(&annotation->listing, insn->address);
    json_begin_object(json, NULL);
    json_number(json, "address", insn->address);
    json_number(json, "size", insn->insn.length);
    json_string(json, "text", text);
    if (reference)
        json_string(json, "refers_to", reference);
    if (line) {
        json_string(json, "file", line->file);
        json_number(json, "line", line->number);
        json_string(json, "source", line->text);
    }
    if (annotation->is_sampled) {
        json_number(json, "samples", insn->samples);
        json_number(json, "samples_beneath", insn->samples_beneath);
    }
    json_end_object(json);
}

static void write_blocks(struct json *json, const struct annotation *annotation)
{
    json_begin_array(json, "blocks");
    for (size_t i = 0; i < annotation->blocks.count; i++) {
        const struct annotated_block *block = &annotation->blocks.items[i];
        json_begin_object(json, NULL);
        json_number(json, "address", annotation->graph->blocks.items[i].address);
        json_number(json, "size", annotation->graph->blocks.items[i].size);
        json_number(json, "count",
                    annotation->is_sampled ? block->heat : annotation->profile.runs[i]);
        json_real(json, "heat", block->heat ? (double)block->heat / (double)annotation->heat : 0);
        json_begin_array(json, "instructions");
        for (size_t k = 0; k < block->count; k++)
            write_insn(json, annotation, &annotation->insns.items[block->first + k]);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_flow(struct json *json, const struct annotation *annotation)
{
    const struct basic_block *blocks = annotation->graph->blocks.items;
    const struct block_profile *profile = &annotation->profile;
    json_begin_array(json, "edges");
    for (size_t i = 0; !annotation->is_sampled && i < profile->edges.count; i++) {
        json_begin_object(json, NULL);
        json_number(json, "from", blocks[profile->edges.items[i].from].address);
        json_number(json, "to", blocks[profile->edges.items[i].to].address);
        json_number(json, "count", profile->edges.items[i].count);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "paths");
    for (size_t i = 0; i < MIN(profile->paths.count, JSON_MOST_PATHS); i++) {
        json_begin_object(json, NULL);
        json_number(json, "count", profile->paths.items[i].count);
        json_bool(json, "inferred", profile->is_unordered);
        json_begin_array(json, "blocks");
        vector_each (block, &profile->paths.items[i].blocks)
            json_number(json, NULL, blocks[*block].address);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

void annotation_write_json(const struct annotation *annotation, FILE *out)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_string(&json, "name", trace_function_name(annotation->trace, annotation->function->id));
    json_string(&json, "module", trace_module_name(annotation->trace, annotation->function->id));
    json_number(&json, "address", annotation->function->address);
    json_string(&json, "method", annotation_method(annotation));
    json_bool(&json, "has_gaps", annotation->profile.has_gaps);
    write_trace_state(&json, annotation->trace);
    write_blocks(&json, annotation);
    write_flow(&json, annotation);
    json_end_object(&json);
}
