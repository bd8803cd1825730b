#include "analysis/annotation.h"

#include <stdio.h>

#include "analysis/block_finder.h"

/* A call is seen at its last byte. */
static void add_samples(const struct annotation *annotation, struct annotated_insn *insn)
{
    for (uint64_t i = 0; i < insn->insn.length; i++) {
        const struct code_samples *found =
            keyed_find(&annotation->profile.samples, insn->address + i);
        if (!found)
            continue;
        insn->samples += found->own;
        insn->samples_beneath += found->beneath;
        insn->self_ns += found->self_ns;
        insn->beneath_ns += found->beneath_ns;
        if (!insn->inlined && found->inlined != NO_FUNCTION)
            insn->inlined = trace_function_name(annotation->trace, found->inlined);
    }
}

static int by_place(const void *left, const void *right)
{
    const struct annotated_line *a = left, *b = right;
    return COMPARE(a->line->number, b->line->number) ?: strcmp(a->line->file, b->line->file);
}

static int longer_first(const void *left, const void *right)
{
    const struct annotated_line *a = left, *b = right;
    return COMPARE(b->self_ns + b->beneath_ns, a->self_ns + a->beneath_ns) ?: by_place(a, b);
}

static void add_up_lines(struct annotation *annotation)
{
    vector_each (insn, &annotation->insns) {
        const struct source_line *line = listing_line_at(&annotation->listing, insn->address);
        if (line && (insn->self_ns || insn->beneath_ns))
            vector_push(
                &annotation->lines,
                (struct annotated_line){line, insn->inlined, insn->self_ns, insn->beneath_ns});
    }
    vector_sort(&annotation->lines, by_place);
    size_t kept = 0;
    vector_each (line, &annotation->lines) {
        struct annotated_line *last = kept ? &annotation->lines.items[kept - 1] : NULL;
        if (last && by_place(last, line) == 0) {
            last->self_ns += line->self_ns;
            last->beneath_ns += line->beneath_ns;
        } else {
            annotation->lines.items[kept++] = *line;
        }
    }
    annotation->lines.count = kept;
    vector_sort(&annotation->lines, longer_first);
}

/* A guest's code is not decoded. In place of each instruction stand the bytes of one source line.
 */
static bool measure_bytes(const struct listing *listing, uint64_t most, struct annotated_insn *insn)
{
    const struct source_line *line = listing_line_at(listing, insn->address);
    while (insn->insn.length < MIN(most, UINT8_MAX) &&
           listing_line_at(listing, insn->address + insn->insn.length) == line)
        insn->insn.length++;
    snprintf(insn->text.mnemonic, sizeof insn->text.mnemonic, "(%u byte%s)", insn->insn.length,
             insn->insn.length == 1 ? "" : "s");
    return true;
}

static void decode_block(struct annotation *annotation, uint32_t index)
{
    const struct basic_block *extent = &annotation->graph->blocks.items[index];
    struct annotated_block block = {.first = annotation->insns.count};
    for (uint64_t at = extent->address; at - extent->address < extent->size;) {
        struct cursor code = listing_code_at(&annotation->listing, at);
        struct annotated_insn insn = {.address = at};
        bool is_known =
            annotation->is_guests
                ? measure_bytes(&annotation->listing, extent->size - (at - extent->address), &insn)
                : cursor_left(&code) && insn_decode(code.at, cursor_left(&code), at, &insn.insn) &&
                      insn_disassemble(code.at, cursor_left(&code), at, &insn.text);
        if (!is_known)
            insn =
                (struct annotated_insn){.address = at, .text.mnemonic = "(code not in the trace)"};
        add_samples(annotation, &insn);
        block.heat += annotation->is_sampled ? insn.self_ns
                                             : annotation->profile.runs[index] *
                                                   (annotation->is_guests ? insn.insn.length : 1);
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

struct error *annotation_build(struct trace *trace, const struct selection *selection,
                               const struct block_graphs *graphs, uint32_t function,
                               struct progress *progress, struct annotation *annotation)
{
    const struct trace_function *described = &trace->described.functions.items[function];
    *annotation =
        (struct annotation){.trace = trace,
                            .function = described,
                            .graph = block_graph_of(graphs, function),
                            .found = {.function = function, .origin = described->address}};
    trace->damaged |= !listing_load(&annotation->listing, &trace->described, function);
    annotation->is_sampled = !annotation->graph;
    annotation->is_guests =
        annotation->graph && annotation->graph->method == BLOCKS_BY_GUEST_COUNTERS;
    if (annotation->is_sampled) {
        blocks_find(&annotation->listing, &described->address, 1, &annotation->found);
        annotation->graph = &annotation->found;
    }
    vector_each (other, &trace->described.functions)
        if (other->module == described->module && other->address != UINT64_MAX)
            *map_insert(&annotation->function_names, other->address) = other->id + 1;
    struct error *error = block_profile_build(trace, selection, graphs, annotation->graph, progress,
                                              &annotation->profile);
    for (uint32_t i = 0; i < annotation->graph->blocks.count; i++)
        decode_block(annotation, i);
    if (annotation->is_sampled)
        add_up_lines(annotation);
    vector_sort_with(&annotation->profile.paths, hotter_first, annotation);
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
    vector_free(&annotation->lines);
    map_free(&annotation->function_names);
}

const char *annotation_method(const struct annotation *annotation)
{
    static const char *const names[] = {[BLOCKS_BY_PROBES] = "probes",
                                        [BLOCKS_BY_SINGLE_STEPS] = "single steps",
                                        [BLOCKS_BY_BRANCH_STEPS] = "branch steps",
                                        [BLOCKS_BY_GUEST_COUNTERS] = "counters"};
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
