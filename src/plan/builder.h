/* What the files that write stubs share. For this folder only. */
#pragma once

#include "agent/blocks.h"
#include "plan/stubs.h"

struct link {
    uint32_t after; /* the branch to point at its target */
    uint32_t move;
};

/* Code that lies after all the stubs, to keep it out of their way. */
struct aside {
    uint32_t after; /* the branch that leads to it */
    uint32_t move;
    uint32_t block;
};

/* A probe that few runs of its stub need. */
struct rare_probe {
    uint64_t routine;
    uint32_t after, back; /* the branch that leads to it, and where it goes on */
    uint32_t original, site;
    uint32_t counter_offset; /* if it may count */
    struct original jump;    /* if it has `bytes`, its target is the site */
};

/* A jump to the first move of a block. */
struct inner_link {
    uint32_t after, move;
};

struct builder {
    const struct plan *plan;
    const struct image *image;
    const struct stub_request *request;
    struct stubs *stubs;
    struct code *code;
    struct routines routines;
    uint64_t base; /* where the module's code is in memory */
    bool *applied; /* by group */
    struct labels *labels;
    VECTOR(struct link) links;
    uint32_t recipes_at;
    bool has_blocks;
    bool is_aside; /* the stubs in the order of their addresses are done */
    VECTOR(struct aside) taken_branches;
    VECTOR(struct rare_probe) rare_probes;
    VECTOR(struct inner_link) inner_links;
};

/* stubs.c */

unsigned probes_of(const struct stub_request *request, const struct move *move);
/* Those that run before the instruction. */
void add_other_probes(struct builder *builder, const struct move *move, unsigned probes);
void add_exit_probes(struct builder *builder, const struct move *move, uint32_t original);
void add_instruction(struct builder *builder, const struct move *move, unsigned probes);
/* Points the branch that ends at `after` at the stub of the move's target, if that has one. */
void link_later(struct builder *builder, const struct move *move, size_t after);
bool runs_into_next(const struct builder *builder, const struct move *move);

/* count_stubs.c */

/* `routine` is called with the counter, unless that is on. */
void add_count(struct builder *builder, uint32_t original, uint32_t counter, uint64_t routine,
               bool ignores_flags);
/* Calls the routine, with the site or with the jump's target. */
void add_exit_probe(const struct builder *builder, const struct rare_probe *probe);
/* The same, if the thread watches the exit. */
void add_watched_exit(struct builder *builder, const struct move *move, struct rare_probe probe);
void add_rare_probes(struct builder *builder);

/* block_stubs.c */

/* Writes all of a stub that follows its entry probes. False if the move is in no block. */
bool add_stub_in_block(struct builder *builder, const struct move *move, unsigned probes);
void add_asides(struct builder *builder);

static inline enum probe_kind kind_of(const struct stub_request *request, uint32_t function)
{
    return request->kinds ? request->kinds[function] : PROBE_KIND_TIMED;
}

static inline bool is_followed(const struct stub_request *request, uint32_t function)
{
    return request->followed && request->followed[function];
}

static inline void add_point(const struct builder *builder, uint32_t original, bool is_probe)
{
    vector_push(&builder->stubs->points,
                (struct point){builder->code->bytes.count, is_probe, original, builder->is_aside});
}

static inline struct original original_of(const struct builder *builder, const struct move *move)
{
    return (struct original){
        image_at(builder->image, builder->image->code_span.start + move->address).at,
        builder->base + move->address, move->length, move->relative_at};
}

static inline uint32_t site_of(const struct builder *builder, const struct move *move,
                               enum site_kind kind)
{
    return SITE(kind, builder->request->first_function + move->function);
}

static inline void note_reach(const struct builder *builder, const struct move *move,
                              struct code *code)
{
    if (code->out_of_reach)
        vector_push(&builder->stubs->groups_out_of_reach, move->group);
    code->out_of_reach = false;
}
