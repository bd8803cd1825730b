/* A function's annotation as JSON. */
#include "cli/commands/annotate.h"

/* Enough to cover nearly all that ran, where a function has few paths that matter. */
#define JSON_MOST_PATHS 100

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
        json_number(json, "self_ns", insn->self_ns);
        json_number(json, "beneath_ns", insn->beneath_ns);
    }
    if (insn->inlined)
        json_string(json, "inlined", insn->inlined);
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
        uint64_t samples = 0;
        for (size_t k = 0; k < block->count; k++)
            samples += annotation->insns.items[block->first + k].samples;
        json_number(json, "count", annotation->is_sampled ? samples : annotation->profile.runs[i]);
        json_real(json, "heat", block->heat ? (double)block->heat / (double)annotation->heat : 0);
        json_begin_array(json, "instructions");
        for (size_t k = 0; k < block->count; k++)
            write_insn(json, annotation, &annotation->insns.items[block->first + k]);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_lines(struct json *json, const struct annotation *annotation)
{
    json_begin_array(json, "lines");
    vector_each (line, &annotation->lines) {
        json_begin_object(json, NULL);
        json_string(json, "file", line->line->file);
        json_number(json, "line", line->line->number);
        json_string(json, "source", line->line->text);
        if (line->inlined)
            json_string(json, "inlined", line->inlined);
        json_number(json, "self_ns", line->self_ns);
        json_number(json, "beneath_ns", line->beneath_ns);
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
    write_lines(&json, annotation);
    write_flow(&json, annotation);
    json_end_object(&json);
}
