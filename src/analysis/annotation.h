/* One function's code, decoded and put together with its counts and samples. */
#pragma once

#include "analysis/block_profile.h"
#include "isa/disassemble.h"
#include "trace/listing.h"

/* A hundred times what the largest interpreter loops have. */
#define ANNOTATION_MOST_INSNS 2000000

struct annotated_insn {
    uint64_t address;
    struct insn insn;
    struct insn_text text;
    uint64_t samples, samples_beneath, self_ns, beneath_ns;
    const char *inlined; /* the function that it is of, where a sample tells of another; or NULL */
};

struct annotated_line {
    const struct source_line *line;
    const char *inlined;
    uint64_t self_ns, beneath_ns;
};

struct annotated_block {
    size_t first, count; /* of its instructions */
    /* The instructions that ran in it, or else its self time. */
    uint64_t heat;
};

struct annotation {
    const struct trace *trace;
    const struct trace_function *function;
    const struct block_graph *graph;
    struct block_graph found; /* where the trace has none */
    bool is_sampled;          /* and its blocks were not counted */
    bool is_guests;           /* WebAssembly, whose heat is in bytes */
    struct listing listing;
    struct block_profile profile; /* its paths are the hottest first */
    VECTOR(struct annotated_insn) insns;
    VECTOR(struct annotated_block) blocks;
    VECTOR(struct annotated_line) lines; /* that have time, the most first */
    uint64_t heat;                       /* of all blocks */
    struct map function_names;           /* address -> 1 + a function of the same module */
};

must_check struct error *annotation_build(struct trace *trace, const struct selection *selection,
                                          const struct block_graphs *graphs, uint32_t function,
                                          struct progress *progress, struct annotation *annotation);
void annotation_free(struct annotation *annotation);

static inline uint64_t insn_time_ns(const struct annotated_insn *insn)
{
    return insn->self_ns + insn->beneath_ns;
}

static inline bool block_never_ran(const struct annotation *annotation, uint32_t block)
{
    return !annotation->is_sampled && !annotation->profile.runs[block];
}

/* Such as "single steps". */
const char *annotation_method(const struct annotation *annotation);
uint64_t annotation_path_heat(const struct annotation *annotation, const struct block_path *path);

/* The name of what an instruction refers to, or NULL. */
const char *annotation_reference(const struct annotation *annotation, const struct insn *insn);

/* The block of this function that a direct jump or branch leads to, or NO_BLOCK. */
uint32_t annotation_target(const struct annotation *annotation, const struct insn *insn);

/* How often `from` led to `to`. For NO_BLOCK, how often it led to no block of the function. */
uint64_t annotation_taken(const struct annotation *annotation, uint32_t from, uint32_t to);
