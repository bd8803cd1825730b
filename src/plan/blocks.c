/* Cuts a function into basic blocks, and links them. */
#include "plan/code_map.h"

static bool is_arrived_at(const struct code_map *map, uint32_t function, uint32_t at)
{
    if (has(map, at, PINNED))
        return true;
    for (const struct edge *edge = NULL; (edge = edge_next(map, at, edge));)
        if (!edge_is_loop(map, edge, function))
            return true;
    return false;
}

/* What follows a call that never returns. */
static bool is_last_filler(const struct code_map *map, uint32_t at, uint32_t end)
{
    for (; at < end; at += length_at(map, at))
        if ((kind_at(map, at) != INSN_NOP && kind_at(map, at) != INSN_BREAKPOINT) ||
            has(map, at, TARGET | ESCAPES | IN_TABLE))
            return false;
    return true;
}

static bool ends_block(enum insn_kind kind)
{
    return !insn_falls_through(kind) || insn_has_target(kind) || insn_is_call(kind);
}

/* For now, `target` is an address. */
static void cut_range(const struct code_map *map, struct plan *plan, uint32_t function,
                      uint32_t start, uint32_t end)
{
    struct plan_block *block = NULL;
    for (uint32_t at = start; (at = next_live(map, at, end)) < end; at++) {
        bool follows = block && block->address + block->size == at;
        if (follows && insn_is_call(block->last_kind) && is_last_filler(map, at, end))
            return;
        if (!follows || ends_block(block->last_kind) || has(map, at, TARGET | PINNED)) {
            bool is_entry = at == plan->functions.items[function].address;
            bool is_run_into = at == start && predecessor(map, at) != NO_INDEX;
            unsigned flags = is_run_into || is_entry || is_arrived_at(map, function, at)
                                 ? BLOCK_IS_ARRIVED_AT
                                 : 0;
            if (has(map, at, IN_TABLE | ESCAPES) && !is_entry)
                flags |= BLOCK_IS_CASE;
            vector_push(&plan->blocks,
                        (struct plan_block){.function = function, .address = at, .flags = flags});
            block = vector_last(&plan->blocks);
        }
        block->size += length_at(map, at);
        block->last_kind = kind_at(map, at);
        bool jumps = insn_has_target(block->last_kind) && block->last_kind != INSN_CALL;
        block->target = jumps ? target_at(map, at) : NO_INDEX;
    }
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct plan_block *)a)->address,
                   ((const struct plan_block *)b)->address);
}

void find_blocks(const struct code_map *map, struct plan *plan, uint32_t function)
{
    const struct plan_function *whole = &plan->functions.items[function];
    size_t first = plan->blocks.count;
    cut_range(map, plan, function, whole->address, whole->address + whole->size);
    for (size_t i = vector_lower_bound(&plan->fragments, function, function);
         i < plan->fragments.count && plan->fragments.items[i].function == function; i++)
        cut_range(map, plan, function, plan->fragments.items[i].start,
                  plan->fragments.items[i].end);
    if (plan->blocks.count == first)
        return;

    qsort(plan->blocks.items + first, plan->blocks.count - first, sizeof *plan->blocks.items,
          by_address);
    for (size_t i = first; i < plan->blocks.count; i++) {
        struct plan_block *block = &plan->blocks.items[i];
        block->target = plan_block_at(plan, function, block->target);
        block->next = insn_falls_through(block->last_kind)
                          ? plan_block_at(plan, function, block->address + block->size)
                          : NO_INDEX;
    }
}

uint32_t plan_block_at(const struct plan *plan, uint32_t function, uint32_t address)
{
    struct {
        const struct plan_block *items;
        size_t count;
    } own;
    own.items = plan_blocks_of(plan, function, &own.count);
    size_t index = vector_lower_bound(&own, address, address);
    return index < own.count && own.items[index].address == address
               ? own.items + index - plan->blocks.items
               : NO_INDEX;
}

void settle_blocks(const struct code_map *map, struct plan *plan,
                   const struct plan_options *options)
{
    for (size_t i = 0; i < MIN(options->wants_blocks_count, plan->functions.count); i++) {
        struct plan_function *function = &plan->functions.items[i];
        if (options->wants_blocks[i] && reason_status(function->reason) == STATUS_REFUSED)
            function->block_refusal = REFUSAL_NOT_TRACED;
    }
    size_t count = 0;
    for (size_t i = 0; i < plan->blocks.count; i++) {
        struct plan_block block = plan->blocks.items[i];
        if (plan->functions.items[block.function].block_refusal)
            continue;
        block.next -= block.next == NO_INDEX ? 0 : i - count;
        block.target -= block.target == NO_INDEX ? 0 : i - count;
        block.flags |= ignores_flags(map, block.address) ? BLOCK_IGNORES_FLAGS : 0;
        const struct move *head = plan_move_at(plan, block.address);
        if (head && head->door == DOOR_CALL && !(head->probes & PROBE_ENTER))
            block.flags |= BLOCK_EDGES_ARRIVE;
        plan->blocks.items[count++] = block;
    }
    plan->blocks.count = count;
}
