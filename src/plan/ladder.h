/* The transactions in which instructions are moved and doors are made. For this folder only. */
#pragma once

#include "plan/code_map.h"

struct flag_change {
    uint32_t at;
    uint16_t before;
};

struct ladder {
    struct code_map *map;
    VECTOR(struct flag_change) changes;
    offset_list touched;  /* code that now depends on the probe's own window */
    offset_list prefixed; /* the doors that were given a prefix, by their index */
    /* Chains of the doors in each stretch of the code: indexes, plus one. */
    uint32_t *last_door_in;
    offset_list door_before;
    unsigned attempts;
};

struct checkpoint {
    size_t changes, touched, doors, prefixed;
};

/* What one attempt may do. */
struct licence {
    unsigned redirects; /* how deeply; with 0, no target of a branch loses its place */
    bool evicts;        /* move a neighbour to make room for an island */
    bool moves_call;
};

/* Takes five bytes at `place` for a jump. */
bool claim_island(struct ladder *ladder, int64_t place, struct licence licence);

/* Makes a door of the one byte at `at`, which is taken already. */
bool overlap_next_byte(struct ladder *ladder, uint32_t at, struct licence licence);

/* Moves every instruction of each function that has blocks, or says why not. */
void move_whole_functions(struct ladder *ladder, struct plan *plan);

static inline struct checkpoint checkpoint(const struct ladder *ladder)
{
    return (struct checkpoint){ladder->changes.count, ladder->touched.count,
                               ladder->map->doors.count, ladder->prefixed.count};
}

/* Returns false, for the tactic that failed to return. */
static inline bool roll_back(struct ladder *ladder, struct checkpoint to)
{
    while (ladder->changes.count > to.changes) {
        struct flag_change change = vector_pop(&ladder->changes);
        ladder->map->flags[change.at] = change.before;
    }
    while (ladder->prefixed.count > to.prefixed)
        ladder->map->doors.items[vector_pop(&ladder->prefixed)].detail = 0;
    ladder->touched.count = to.touched;
    while (ladder->map->doors.count > to.doors)
        ladder->last_door_in[vector_pop(&ladder->map->doors).address / STRETCH_BYTES] =
            vector_pop(&ladder->door_before);
    return false;
}

static inline void change(struct ladder *ladder, uint32_t at, unsigned set, unsigned clear)
{
    uint16_t *flags = &ladder->map->flags[at];
    vector_push(&ladder->changes, (struct flag_change){at, *flags});
    *flags = (*flags | set) & ~clear;
}

static inline bool is_gone(const struct code_map *map, uint32_t at)
{
    return has(map, at, MOVED) && !has(map, at, KEPT);
}

static inline bool is_frozen(const struct code_map *map, uint32_t at)
{
    for (unsigned i = 0; i < length_at(map, at); i++)
        if (has(map, at + i, FROZEN))
            return true;
    return false;
}

static inline bool can_move(const struct code_map *map, uint32_t at)
{
    enum insn_kind kind = kind_at(map, at);
    return has(map, at, LIVE) && kind != INSN_LANDING && kind != INSN_FIXED &&
           kind != INSN_FIXED_BRANCH && !is_frozen(map, at);
}

static inline void move(struct ladder *ladder, uint32_t at)
{
    for (unsigned i = 0; i < length_at(ladder->map, at); i++)
        change(ladder, at + i, FREE | (i ? 0 : MOVED), 0);
    vector_push(&ladder->touched, at);
}

static inline bool are_free(const struct code_map *map, uint32_t at, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        if (!has(map, at + i, FREE))
            return false;
    return true;
}

static inline bool take_bytes(struct ladder *ladder, uint32_t at, unsigned size)
{
    if (!are_free(ladder->map, at, size))
        return false;
    for (unsigned i = 0; i < size; i++) {
        change(ladder, at + i, 0, FREE);
        if (has(ladder->map, at + i, COVERED))
            vector_push(&ladder->touched, at + i);
    }
    return true;
}

static inline void add_door(struct ladder *ladder, struct door_choice door)
{
    change(ladder, door.address, DOOR, 0);
    uint32_t *last = &ladder->last_door_in[door.address / STRETCH_BYTES];
    vector_push(&ladder->map->doors, door);
    vector_push(&ladder->door_before, *last);
    *last = ladder->map->doors.count;
}

static inline struct door_choice *door_at(const struct ladder *ladder, uint32_t at)
{
    struct door_choice *doors = ladder->map->doors.items;
    uint32_t number = has(ladder->map, at, DOOR) ? ladder->last_door_in[at / STRETCH_BYTES] : 0;
    while (number && doors[number - 1].address != at)
        number = ladder->door_before.items[number - 1];
    return number ? &doors[number - 1] : NULL;
}

static inline void commit(struct ladder *ladder, uint32_t at)
{
    struct code_map *map = ladder->map;
    const struct region *home = region_at(map, at);
    vector_each (touched, &ladder->touched) {
        if (*touched >= home->start && *touched < home->end)
            continue;
        const struct region *other = region_at(map, *touched);
        if (other)
            group_join(map, home - map->regions.items, other - map->regions.items);
    }
    ladder->touched.count = ladder->changes.count = ladder->attempts = 0;
}
