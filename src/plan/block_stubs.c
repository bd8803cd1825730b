/* The stubs of a function that was moved whole. Every way into a block has a probe: an arrival
 * through a door, or an edge from another block. agent/blocks.h says what they leave in memory.
 *
 * A probe on an edge is one instruction, which changes the flags. Where the next block may read
 * them, it is a call to the agent instead. Each instruction is a point, so a signal can come
 * anywhere. */
#include "plan/builder.h"

static const struct plan_block *block_at(const struct builder *builder, uint32_t index)
{
    return &builder->plan->blocks.items[index];
}

static uint32_t end_of(const struct plan_block *block)
{
    return block->address + block->size;
}

/* The block's first move, which is the next block's if it has only a landing mark. */
static const struct move *head_of(const struct builder *builder, uint32_t block)
{
    return builder->plan->moves.items +
           vector_lower_bound(&builder->plan->moves, address, block_at(builder, block)->address);
}

static uint32_t number_of(const struct builder *builder, uint32_t block)
{
    return builder->request->first_block + block + 1;
}

static bool is_counted(const struct builder *builder, uint32_t block)
{
    return kind_of(builder->request, block_at(builder, block)->function) == PROBE_KIND_COUNTED;
}

static void count_block(struct builder *builder, uint32_t original, uint32_t block,
                        enum block_counter which, bool ignores_flags)
{
    add_count(builder, original, counter_of_block(builder->request->first_block + block, which),
              builder->routines.count, ignores_flags);
}

/* Sends the block log, as another event may come next. */
static void add_departure(const struct builder *builder, uint32_t original, uint32_t block)
{
    if (is_counted(builder, block))
        return;
    add_point(builder, original, true);
    emit_probe(builder->code, builder->routines.block_log,
               SITE(SITE_BLOCK_LOG, number_of(builder, block)));
}

static void add_arrival(struct builder *builder, uint32_t original, uint32_t block)
{
    if (is_counted(builder, block)) {
        count_block(builder, original, block, COUNTER_OF_ARRIVALS,
                    block_at(builder, block)->flags & BLOCK_IGNORES_FLAGS);
    } else {
        add_point(builder, original, false);
        emit_set_origin(builder->code, number_of(builder, block));
    }
}

static void add_edge(struct builder *builder, uint32_t original, uint32_t from, bool is_taken)
{
    const struct plan_block *block = block_at(builder, from);
    uint32_t to = is_taken ? block->target : block->next;
    bool ignores_flags = block_at(builder, to)->flags & BLOCK_IGNORES_FLAGS;
    if (is_counted(builder, from)) {
        count_block(builder, original, from, is_taken ? COUNTER_OF_TARGET : COUNTER_OF_NEXT,
                    ignores_flags);
    } else if (block_at(builder, to)->flags & BLOCK_EDGES_ARRIVE) {
        add_departure(builder, original, from);
    } else if (ignores_flags) {
        add_point(builder, original, false);
        emit_outcome(builder->code, is_taken && block->last_kind == INSN_BRANCH);
        add_point(builder, original, false);
        uint32_t after = emit_branch_if_full(builder->code);
        vector_push(&builder->rare_probes,
                    (struct rare_probe){builder->routines.block_log, after, after, original,
                                        .site = SITE(SITE_BLOCK_LOG, number_of(builder, to))});
    } else {
        add_departure(builder, original, from);
        add_arrival(builder, original, to);
    }
}

static void pass_if_empty(struct builder *builder, uint32_t original, uint32_t block)
{
    if (head_of(builder, block)->address >= end_of(block_at(builder, block)))
        add_edge(builder, original, block, false);
}

static void jump_inside(struct builder *builder, uint32_t original, const struct move *to)
{
    add_point(builder, original, false);
    size_t after = emit_jump(builder->code, builder->base + to->address);
    if (to->door != DOOR_CALL)
        vector_push(&builder->inner_links,
                    (struct inner_link){after, to - builder->plan->moves.items});
}

static void take_branch(struct builder *builder, const struct move *move, uint32_t index,
                        uint32_t original)
{
    uint32_t target = block_at(builder, index)->target;
    add_edge(builder, original, index, true);
    pass_if_empty(builder, original, target);
    jump_inside(builder, original, head_of(builder, target));
    note_reach(builder, move, builder->code);
}

static void add_exit(struct builder *builder, const struct move *move, uint32_t index,
                     uint32_t original, enum probe probe)
{
    add_departure(builder, original, index);
    if (probes_of(builder->request, move) & probe)
        add_exit_probes(builder, move, original);
}

static void fall_through(struct builder *builder, const struct move *move, uint32_t index)
{
    const struct plan_block *block = block_at(builder, index);
    uint32_t next = end_of(block);
    if (block->next == NO_INDEX) {
        add_exit(builder, move, index, next, PROBE_EXIT_IF_PASSED);
        add_point(builder, next, false);
        emit_jump(builder->code, builder->base + next);
        return;
    }
    add_edge(builder, next, index, false);
    pass_if_empty(builder, next, block->next);
    if (!runs_into_next(builder, move) ||
        (block_at(builder, block->next)->flags & BLOCK_IS_ARRIVED_AT))
        jump_inside(builder, next, head_of(builder, block->next));
}

static void add_branch(struct builder *builder, const struct move *move, uint32_t index)
{
    struct original insn = original_of(builder, move);
    struct code *code = builder->code;
    size_t end = code->bytes.count + moved_branch_size(&insn);
    add_point(builder, move->address, false);
    size_t after = emit_moved_branch(code, &insn, code_here(code));
    for (size_t jump = end; jump + NEAR_JUMP_SIZE <= after; jump += SHORT_JUMP_SIZE)
        vector_push(&builder->stubs->points,
                    (struct point){.stub = jump, .original = move->address + move->length});
    vector_push(&builder->taken_branches,
                (struct aside){after, move - builder->plan->moves.items, index});
    fall_through(builder, move, index);
}

static void add_last(struct builder *builder, const struct move *move, uint32_t index,
                     unsigned probes)
{
    const struct plan_block *block = block_at(builder, index);
    bool stays_inside = move->kind == INSN_JUMP && block->target != NO_INDEX;
    bool goes_on = insn_falls_through(move->kind) && !insn_is_call(move->kind);
    if ((probes & PROBE_EVENT) || (!stays_inside && !goes_on))
        add_departure(builder, move->address, index);
    add_other_probes(builder, move, probes);
    if (stays_inside) {
        take_branch(builder, move, index, move->address);
    } else if (move->kind == INSN_BRANCH) {
        add_branch(builder, move, index);
    } else {
        add_instruction(builder, move, 0);
        if (goes_on)
            fall_through(builder, move, index);
    }
}

static uint32_t block_of(const struct plan *plan, const struct move *move)
{
    struct {
        const struct plan_block *items;
        size_t count;
    } own;
    own.items = plan_blocks_of(plan, move->function, &own.count);
    size_t after = vector_lower_bound(&own, address, (uint64_t)move->address + 1);
    return after && move->address < end_of(&own.items[after - 1])
               ? own.items + after - 1 - plan->blocks.items
               : NO_INDEX;
}

bool add_stub_in_block(struct builder *builder, const struct move *move, unsigned probes)
{
    uint32_t index = block_of(builder->plan, move);
    if (index == NO_INDEX)
        return false;
    const struct plan_block *block = block_at(builder, index);
    if (move == builder->plan->moves.items || move[-1].address < block->address) {
        bool stands_in = index && block[-1].next == index && head_of(builder, index - 1) == move;
        if (block_at(builder, index - stands_in)->flags & BLOCK_IS_ARRIVED_AT) {
            add_arrival(builder, move->address, index - stands_in);
            pass_if_empty(builder, move->address, index - stands_in);
        }
    }
    builder->labels[move - builder->plan->moves.items].after_entry = builder->code->bytes.count;
    uint32_t next = move->address + move->length;
    if (next == end_of(block)) {
        add_last(builder, move, index, probes);
        return true;
    }
    add_instruction(builder, move, 0);
    if (!runs_into_next(builder, move)) {
        add_point(builder, next, false);
        emit_jump(builder->code, builder->base + next);
    }
    return true;
}

static void add_taken_branch(struct builder *builder, const struct aside *aside)
{
    const struct move *move = &builder->plan->moves.items[aside->move];
    uint32_t target = block_at(builder, aside->block)->target;
    emit_set_target(builder->code, aside->after, code_here(builder->code));
    if (target != NO_INDEX) {
        take_branch(builder, move, aside->block, block_at(builder, target)->address);
        return;
    }
    struct original insn = original_of(builder, move);
    add_exit(builder, move, aside->block, move->address, PROBE_EXIT_IF_TAKEN);
    add_point(builder, move->address, false);
    link_later(builder, move,
               emit_jump(builder->code, insn_target(insn.bytes, insn.length, insn.address)));
    note_reach(builder, move, builder->code);
}

void add_asides(struct builder *builder)
{
    struct code *code = builder->code;
    builder->is_aside = true;
    vector_each (aside, &builder->taken_branches)
        add_taken_branch(builder, aside);
    add_rare_probes(builder);
    vector_each (link, &builder->inner_links)
        emit_set_target(code, link->after, code->address + builder->labels[link->move].after_entry);
    vector_free(&builder->taken_branches);
    vector_free(&builder->inner_links);
}
