/* Turns the flags that the windows left into the plan's list of moves. */
#include "base/sort.h"
#include "plan/code_map.h"

#define USUAL_MOVES_PER_DOOR 4

static struct move move_at(struct code_map *map, const struct region *region, uint32_t at)
{
    struct move move = {.address = at,
                        .function = region->function,
                        .group = group_of(map, region - map->regions.items),
                        .target = NO_INDEX,
                        .length = length_at(map, at),
                        .kind = kind_at(map, at)};
    struct insn insn;
    if (insn_recall(&map->memo, map_bytes(map, at).at, move.length, 0, &insn))
        move.relative_at = insn.relative_at;
    return move;
}

static void list_moved(struct code_map *map, struct plan *plan)
{
    vector_sort_by(&map->doors, address);
    vector_reserve_dense(&plan->moves, USUAL_MOVES_PER_DOOR * map->doors.count);
    const struct door_choice *door = map->doors.items;
    vector_each (region, &map->regions) {
        for (uint32_t at = region->start;
             (at = next_with(map, at, region->end, MOVED)) < region->end; at++) {
            struct move move = move_at(map, region, at);
            if (has(map, at, DOOR)) {
                move.door = door->kind;
                move.detail = door->detail;
                if (door->kind == DOOR_SHORT || door->kind == DOOR_OVERLAP)
                    move.island = (int16_t)(door->island - at);
                plan->totals.sleds += door->kind == DOOR_SLED;
                door++;
            }
            vector_push(&plan->moves, move);
        }
    }
}

static void add_unmoved(struct code_map *map, struct plan *plan, uint32_t at, enum door door)
{
    if (has(map, at, MOVED | LISTED))
        return;
    map->flags[at] |= LISTED;
    struct move move = move_at(map, region_at(map, at), at);
    move.door = door;
    vector_push(&plan->moves, move);
}

static bool is_traced(const struct plan *plan, uint32_t function)
{
    return function != NO_INDEX &&
           reason_status(plan->functions.items[function].reason) != STATUS_REFUSED;
}

/* The first `sorted` moves are in order, and are nearly all. */
static void merge_in_tail(struct plan *plan, size_t sorted)
{
    struct move *moves = plan->moves.items;
    auto_vector VECTOR(struct move) tail = {0};
    vector_append(&tail, moves + sorted, plan->moves.count - sorted);
    vector_sort_by(&tail, address);
    for (size_t to = plan->moves.count; tail.count;)
        moves[--to] = sorted && moves[sorted - 1].address > vector_last(&tail)->address
                          ? moves[--sorted]
                          : vector_pop(&tail);
}

static void list_unmoved(struct code_map *map, struct plan *plan)
{
    size_t moved = plan->moves.count;
    for (size_t i = 0; i < moved; i++) {
        struct move move = plan->moves.items[i];
        if (move.door == DOOR_NONE || move.door == DOOR_KEPT)
            for (const struct edge *edge = NULL; (edge = edge_next(map, move.address, edge));)
                add_unmoved(map, plan, edge->from, DOOR_RETARGET);
    }
    vector_each (wanted, &map->wanted) {
        uint32_t function = function_at(map, wanted->address);
        if (!wanted->failed)
            add_unmoved(map, plan, wanted->address, DOOR_IN_PLACE);
        if (!(wanted->probes & PROBE_ENTER) || !is_traced(plan, function))
            continue;
        uint32_t starts[] = {plan->functions.items[function].address, wanted->address};
        for (size_t i = starts[0] == starts[1]; i < COUNT_OF(starts); i++)
            for (const struct edge *edge = NULL; (edge = edge_next_jump(map, starts[i], edge));)
                if (edge_is_loop(map, edge, function))
                    add_unmoved(map, plan, edge->from, DOOR_RETARGET);
    }
    merge_in_tail(plan, moved);
}

static void attach_probes(const struct code_map *map, struct plan *plan, const uint32_t *stretches)
{
    vector_each (wanted, &map->wanted) {
        struct move *move =
            wanted->failed ? NULL : move_in_stretch(map, plan, stretches, wanted->address);
        if (!move)
            continue;
        move->probes = is_traced(plan, move->function)
                           ? wanted->probes
                           : wanted->probes & (PROBES_OF_SYSTEM | PROBE_STARTED);
    }
}

static void link_branch(const struct code_map *map, struct plan *plan, const uint32_t *stretches,
                        struct move *move)
{
    uint32_t to = target_at(map, move->address);
    if (to == NO_INDEX)
        return;
    if (move->kind != INSN_CALL && is_traced(plan, move->function) &&
        to == plan->functions.items[move->function].address)
        to = entry_probe_place(map, to);
    const struct move *target =
        has(map, to, MOVED) ? move_in_stretch(map, plan, stretches, to) : NULL;
    if (!target)
        return;
    /* A call that stayed would miss an entry that has no door. */
    if (move->door == DOOR_IN_PLACE && target->door == DOOR_KEPT)
        move->detail = true;
    move->loops = move->kind != INSN_CALL && (target->probes & PROBE_ENTER) &&
                  target->function == move->function;
    if (!door_is_only_way(target->door) || move->loops)
        move->target = target - plan->moves.items;
}

void collect_moves(struct code_map *map, struct plan *plan)
{
    list_moved(map, plan);
    list_unmoved(map, plan);
    auto_free uint32_t *stretches = stretches_of(&plan->moves, address, map->size);
    attach_probes(map, plan, stretches);
    vector_each (move, &plan->moves)
        if (insn_has_target(move->kind))
            link_branch(map, plan, stretches, move);
    vector_each (function, &plan->functions)
        function->group = group_of(map, region_at(map, function->address) - map->regions.items);
    plan->totals.groups = map->regions.count;
}
