#include <stdatomic.h>

#include "base/parallel.h"
#include "plan/code_map.h"

/* Small enough to share out evenly, large enough that sharing costs nothing. */
#define BATCH_BYTES (128 << 10)

struct batch {
    size_t first_scope, end_scope;
    reference_list references, loads;
};

struct sweeper {
    struct code_map *map;
    struct progress *progress;
    VECTOR(struct batch) batches;
    atomic_size_t next, done;
};

static void note_references(const struct code_map *map, uint32_t at, const struct insn *insn,
                            struct batch *batch)
{
    reference_list *references = &batch->references;
    const struct slot *slot = insn->relative_at && insn->accesses_target &&
                                      insn->kind == INSN_PLAIN &&
                                      insn->target % sizeof(uint64_t) == 0
                                  ? landmarks_slot_at(&map->landmarks, insn->target)
                                  : NULL;
    if (slot && slot->value && !slot->is_chosen)
        vector_push(&batch->loads, (struct reference){at, false, false, slot->value});
    if (insn->relative_at && (!insn->accesses_target || map_contains(map, insn->target)))
        vector_push(references, (struct reference){at, insn->accesses_target, false, insn->target});
    if (!map->image->fixed_address)
        return;
    for (size_t i = 0; i < COUNT_OF(insn->constants); i++)
        if (range_contains(map->image->span, insn->constants[i]))
            vector_push(references, (struct reference){at, false, true, insn->constants[i]});
}

/* Some linkers pad with zeroes, an odd number of which would put the sweep out of step. */
static uint32_t after_zero_padding(const struct code_map *map, uint32_t start, uint32_t end)
{
    const uint8_t *bytes = map_bytes(map, start).at;
    uint32_t at = start;
    while (at < end && !is_aligned(map, at) && !bytes[at - start])
        at++;
    return is_aligned(map, at) ? at : start;
}

static void sweep_scope(struct code_map *map, struct insn_memo *memo, const struct scope *scope,
                        struct batch *batch)
{
    size_t symbol = vector_lower_bound(&map->landmarks.symbols, address, map->base + scope->start);
    for (uint32_t at = scope->start; at < scope->end;) {
        /* A symbol puts the sweep back in step after data. */
        const struct symbol *symbols = map->landmarks.symbols.items;
        while (symbol < map->landmarks.symbols.count && symbols[symbol].address <= map->base + at)
            symbol++;
        uint32_t end = scope->end;
        if (symbol < map->landmarks.symbols.count)
            end = MIN(end, symbols[symbol].address - map->base);

        while (at < end) {
            struct insn insn;
            if (map_decode(map, memo, at, end, &insn)) {
                note_references(map, at, &insn, batch);
                at += insn.length;
                if (scope->is_gap && !insn_falls_through(insn.kind))
                    at = after_zero_padding(map, at, end);
            } else {
                at++;
            }
        }
    }
}

/* A thread keeps its memo from batch to batch. */
static void sweep_batches(void *context, size_t unused)
{
    (void)unused;
    struct sweeper *sweeper = context;
    struct code_map *map = sweeper->map;
    struct insn_memo memo = {0};
    for (size_t index; (index = sweeper->next++) < sweeper->batches.count;) {
        struct batch *batch = &sweeper->batches.items[index];
        for (size_t i = batch->first_scope; i < batch->end_scope; i++) {
            /* Faults the flags in, while there are many threads to do so. */
            map->flags[map->scopes.items[i].start] = 0;
            sweep_scope(map, &memo, &map->scopes.items[i], batch);
        }
        progress_update(sweeper->progress, "planning", ++sweeper->done, 4 * sweeper->batches.count);
    }
    insn_memo_free(&memo);
}

void sweep(struct code_map *map, struct progress *progress)
{
    struct sweeper sweeper = {.map = map, .progress = progress};
    for (size_t first = 0, end = 0; first < map->scopes.count; first = end) {
        while (end < map->scopes.count &&
               map->scopes.items[end].start - map->scopes.items[first].start < BATCH_BYTES)
            end++;
        vector_push(&sweeper.batches, (struct batch){.first_scope = first, .end_scope = end});
    }
    parallel_for(sweeper.batches.count, sweep_batches, &sweeper);
    vector_each (batch, &sweeper.batches) {
        vector_append(&map->references, batch->references.items, batch->references.count);
        vector_append(&map->loads, batch->loads.items, batch->loads.count);
        vector_free(&batch->references);
        vector_free(&batch->loads);
    }
    vector_free(&sweeper.batches);
}
