/* Makes room for each probe, by moving its instruction into a stub.
 *
 * A moved instruction needs a door, a jump to its stub, wherever execution can still arrive at its
 * old place. A door may overwrite only free bytes: filler, and moved instructions that need no door
 * themselves. So a 1-byte `ret` gets a 5-byte door by moving its neighbours too, if nothing but the
 * door leads to them. The tactics below make room in ever more roundabout ways. Each is tried as a
 * transaction, and all probes get the cheap ones before any gets the dear ones. */
#include "isa/emit.h"
#include "isa/sleds.h"
#include "plan/ladder.h"

/* A window starts at most this many instructions before its probe. Five 1-byte ones fill a door. */
#define MOST_STEPS_BACK 6
/* Joining a window this near saves two jumps for the price of a few copied bytes. */
#define JOIN_BYTES 16
/* An entry's window takes in the ways out that start this near, and the branches this near. */
#define WIDE_EXIT_BYTES 64
#define WIDE_BRANCH_BYTES 32
#define MOST_WIDE_TRIES 3
/* Moving a short branch can need other branches moved in turn. */
#define MOST_REDIRECTS 3
/* A bound on the search for one probe, so that planning takes linear time on any input. */
#define MOST_ATTEMPTS 20000

static bool cover(struct ladder *ladder, uint32_t at, struct licence licence);

static bool redirect_edge(struct ladder *ladder, const struct edge *edge, struct licence licence)
{
    const struct code_map *map = ladder->map;
    struct insn_bytes branch = insn_at(map, edge->from);
    vector_push(&ladder->touched, edge->from);
    if (has(map, edge->from, MOVED))
        return true;
    if (!licence.redirects || !can_move(map, edge->from))
        return false;
    licence.redirects--;
    licence.moves_call = false;
    return insn_reaches_far(branch.bytes, branch.length) || cover(ladder, edge->from, licence);
}

/* Sees to it that no branch leads to the old place of a moved instruction. */
static bool close_off(struct ladder *ladder, uint32_t at, struct licence licence)
{
    for (const struct edge *edge = NULL; (edge = edge_next(ladder->map, at, edge));)
        if (!redirect_edge(ladder, edge, licence))
            return false;
    return true;
}

/* Moves what starts from `start` to `last`, and whatever else a door of `size` bytes at `start`
 * covers. With no door, `start` itself must be closed off. The caller rolls back a failure. */
static bool clear(struct ladder *ladder, uint32_t start, uint32_t last, unsigned size,
                  struct licence licence)
{
    const struct code_map *map = ladder->map;
    if (++ladder->attempts > MOST_ATTEMPTS)
        return false;
    uint32_t end = MAX(last + 1, start + size);
    uint64_t newly_moved = 0; /* by distance from `start` */
    if (end - start > 8 * sizeof newly_moved)
        return false;
    for (uint32_t at = start; at < end; at++) {
        if (!has(map, at, LIVE) || has(map, at, MOVED))
            continue;
        /* A system call that blocks stays where debuggers and cancellation expect it. */
        enum insn_kind kind = kind_at(map, at);
        bool is_inside = at != start || !size;
        if (!can_move(map, at) || (is_inside && has(map, at, PINNED)) ||
            (is_real_call(map, at) && !licence.moves_call) || (kind == INSN_SYSCALL && at != last))
            return false;
        uint32_t before = is_inside ? predecessor(map, at) : NO_INDEX;
        if (before != NO_INDEX && !is_gone(map, before))
            return false;
        move(ladder, at);
        newly_moved |= (uint64_t)is_inside << (at - start);
    }
    if (!take_bytes(ladder, start, size))
        return false;
    for (; newly_moved; newly_moved &= newly_moved - 1)
        if (!close_off(ladder, start + __builtin_ctzll(newly_moved), licence))
            return false;
    return true;
}

typedef bool tactic(struct ladder *ladder, uint32_t start, uint32_t last, struct licence licence);

/* Tries a tactic from `first`, then from each instruction before it. */
static bool try_backwards(struct ladder *ladder, tactic *attempt, uint32_t first, uint32_t last,
                          struct licence licence)
{
    const struct code_map *map = ladder->map;
    struct checkpoint before = checkpoint(ladder);
    uint32_t start = first;
    for (unsigned steps = 0; steps < MOST_STEPS_BACK; steps++) {
        if (attempt(ladder, start, last, licence))
            return true;
        roll_back(ladder, before);
        start = has(map, start, PINNED) ? NO_INDEX : predecessor(map, start);
        if (start == NO_INDEX || has(map, start, MOVED))
            break;
    }
    return false;
}

/* No door: the window before this one goes on into it, or only branches lead here. */
static bool without_door(struct ladder *ladder, uint32_t start, uint32_t last,
                         struct licence licence)
{
    uint32_t before = predecessor(ladder->map, start);
    if (before != NO_INDEX && !is_gone(ladder->map, before))
        return false;
    if (before != NO_INDEX)
        vector_push(&ladder->touched, before);
    return last - start <= JOIN_BYTES && clear(ladder, start, last, 0, licence);
}

static bool by_near_jump(struct ladder *ladder, uint32_t start, uint32_t last,
                         struct licence licence)
{
    add_door(ladder, (struct door_choice){.address = start, .kind = DOOR_NEAR});
    return clear(ladder, start, last, NEAR_JUMP_SIZE, licence);
}

/* Frees `size` bytes at `place`, by moving the code there if need be. */
static bool make_free(struct ladder *ladder, uint32_t place, unsigned size, struct licence licence)
{
    const struct code_map *map = ladder->map;
    if (are_free(map, place, size))
        return true;
    if (!licence.evicts)
        return false;
    uint32_t first = place;
    while (has(map, first, FREE))
        first++;
    while (first && has(map, first, COVERED) && !has(map, first, LIVE))
        first--;
    if (!has(map, first, LIVE) || has(map, first, MOVED))
        return false;

    struct checkpoint before = checkpoint(ladder);
    struct licence plain = {0};
    uint32_t last = place + size - 1;
    if (try_backwards(ladder, without_door, first, last, plain) && are_free(map, place, size))
        return true;
    roll_back(ladder, before);
    while (first != NO_INDEX && first + NEAR_JUMP_SIZE > place && !has(map, first, MOVED))
        first = predecessor(map, first);
    if (first != NO_INDEX && !has(map, first, MOVED) && by_near_jump(ladder, first, last, plain) &&
        are_free(map, place, size))
        return true;
    return roll_back(ladder, before);
}

bool claim_island(struct ladder *ladder, int64_t place, struct licence licence)
{
    return place >= 0 && place < ladder->map->size &&
           make_free(ladder, place, NEAR_JUMP_SIZE, licence) &&
           take_bytes(ladder, place, NEAR_JUMP_SIZE);
}

static bool by_short_jump(struct ladder *ladder, uint32_t start, uint32_t last,
                          struct licence licence)
{
    size_t door = ladder->map->doors.count;
    add_door(ladder, (struct door_choice){.address = start, .kind = DOOR_SHORT});
    if (!clear(ladder, start, last, SHORT_JUMP_SIZE, licence))
        return false;
    /* Nearest first, so that what is evicted is likely of the same function. */
    int64_t from = start + SHORT_JUMP_SIZE;
    for (int distance = 0; distance <= SHORT_JUMP_FORWARD; distance++) {
        int64_t places[] = {from - 1 - distance, from + distance};
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            if (claim_island(ladder, places[i], licence)) {
                ladder->map->doors.items[door].island = places[i];
                return true;
            }
        }
    }
    return false;
}

/* The window ends with a call, and a call to the stub takes its place. That leaves the right return
 * address on a shadow stack and in the processor's predictor, so there must be no way round it. It
 * writes below the stack pointer, so it is for entries. */
static bool by_call(struct ladder *ladder, uint32_t entry, struct licence licence)
{
    const struct code_map *map = ladder->map;
    uint32_t call = entry;
    while (call < entry + NEAR_JUMP_SIZE && has(map, call, LIVE) &&
           kind_at(map, call) == INSN_PLAIN)
        call += length_at(map, call);
    unsigned size = call + length_at(map, call) - entry;
    if (!has(map, call, LIVE) || !is_real_call(map, call) || size < NEAR_JUMP_SIZE ||
        size > INSN_MOST_BYTES || entry_is_looped_to(map, entry) ||
        next_with(map, entry + 1, call + 1, TARGET | MOVED) <= call)
        return false;
    struct checkpoint before = checkpoint(ladder);
    licence.moves_call = true;
    add_door(ladder, (struct door_choice){.address = entry, .kind = DOOR_CALL, .detail = size});
    return clear(ladder, entry, call, size, licence) || roll_back(ladder, before);
}

/* Completes the 1-byte door at `at`, given the byte that will follow it. */
static bool overlap_with(struct ladder *ladder, uint32_t at, uint8_t next, struct licence licence)
{
    int64_t island = (int64_t)at + SHORT_JUMP_SIZE + (int8_t)next;
    struct checkpoint before = checkpoint(ladder);
    change(ladder, at + 1, FROZEN, 0);
    vector_push(&ladder->touched, at + 1);
    if (!claim_island(ladder, island, licence))
        return roll_back(ladder, before);
    add_door(ladder, (struct door_choice){.address = at, .island = island, .kind = DOOR_OVERLAP});
    return true;
}

/* A prefix on the neighbour's jump gives the door another offset, and so another island. */
static bool overlap_with_near_jump(struct ladder *ladder, uint32_t at, struct licence licence)
{
    uint8_t prefix = door_at(ladder, at + 1)->detail;
    if (prefix || has(ladder->map, at + 1, FROZEN))
        return overlap_with(ladder, at, prefix ? prefix : NEAR_JUMP_OPCODE, licence);
    if (overlap_with(ladder, at, NEAR_JUMP_OPCODE, licence))
        return true;
    uint32_t sixth = at + 1 + NEAR_JUMP_SIZE;
    if (!make_free(ladder, sixth, 1, licence) || !take_bytes(ladder, sixth, 1))
        return false;
    for (size_t i = 0; i < harmless_prefix_count; i++) {
        if (overlap_with(ladder, at, harmless_prefixes[i], licence)) {
            door_at(ladder, at + 1)->detail = harmless_prefixes[i];
            vector_push(&ladder->prefixed, door_at(ladder, at + 1) - ladder->map->doors.items);
            return true;
        }
    }
    return false;
}

bool overlap_next_byte(struct ladder *ladder, uint32_t at, struct licence licence)
{
    const struct code_map *map = ladder->map;
    uint32_t next = at + 1;
    if (sled_at(map, next))
        return false;
    const struct door_choice *door = door_at(ladder, next);
    if (door && door->kind == DOOR_NEAR)
        return overlap_with_near_jump(ladder, at, licence);
    if (door)
        return door->kind != DOOR_CALL && door->kind != DOOR_KEPT && door->kind != DOOR_IN_PLACE &&
               overlap_with(ladder, at, SHORT_JUMP_OPCODE, licence);
    if (has(map, next, KEPT) && insn_is_call(kind_at(map, next)))
        return overlap_with(ladder, at, *map_bytes(map, next).at, licence);
    if (!has(map, next, LIVE) || has(map, next, MOVED | FOREIGN))
        return false;
    return overlap_with(ladder, at, *map_bytes(map, next).at, licence) ||
           (by_near_jump(ladder, next, next, licence) &&
            overlap_with_near_jump(ladder, at, licence));
}

/* Only the opcode of a short jump fits, so the next byte is its offset. */
static bool by_overlap(struct ladder *ladder, uint32_t start, uint32_t last, struct licence licence)
{
    return start == last && length_at(ladder->map, start) == 1 &&
           clear(ladder, start, last, 1, licence) && overlap_next_byte(ladder, start, licence);
}

/* The last resort for an entry. Its bytes stay, for calls through a pointer. */
static bool by_retargeting_calls(struct ladder *ladder, uint32_t entry, struct licence licence)
{
    const struct code_map *map = ladder->map;
    enum insn_kind kind = kind_at(map, entry);
    uint32_t target = insn_has_target(kind) ? target_at(map, entry) : NO_INDEX;
    if (!has(map, entry, TARGET) || !can_move(map, entry) || predecessor(map, entry) != NO_INDEX ||
        insn_is_call(kind) || kind == INSN_SYSCALL ||
        (target != NO_INDEX && !has(map, target, PINNED)))
        return false;
    struct checkpoint before = checkpoint(ladder);
    change(ladder, entry, MOVED | KEPT, 0);
    if (target != NO_INDEX && has(map, entry, ESCAPES))
        change(ladder, target, ESCAPES, 0);
    add_door(ladder, (struct door_choice){.address = entry, .kind = DOOR_KEPT});
    return close_off(ladder, entry, licence) || roll_back(ladder, before);
}

static bool cover(struct ladder *ladder, uint32_t at, struct licence licence)
{
    return has(ladder->map, at, MOVED) || try_backwards(ladder, without_door, at, at, licence) ||
           try_backwards(ladder, by_near_jump, at, at, licence) ||
           ((licence.redirects || licence.evicts) &&
            try_backwards(ladder, by_short_jump, at, at, licence));
}

enum rung {
    RUNG_PLAIN,
    RUNG_ROUNDABOUT,
    RUNG_LAST,
    RUNG_COUNT
};

static bool climb(struct ladder *ladder, uint32_t at, bool is_entry, enum rung rung)
{
    const struct licence plain = {0}, redirecting = {.redirects = 1};
    const struct licence evicting = {.redirects = MOST_REDIRECTS, .evicts = true};
    if (has(ladder->map, at, MOVED))
        return true;
    if (!can_move(ladder->map, at))
        return false;
    switch (rung) {
    case RUNG_PLAIN:
        return cover(ladder, at, plain) || (is_entry && by_call(ladder, at, plain));
    case RUNG_ROUNDABOUT:
        return try_backwards(ladder, by_short_jump, at, at, plain) ||
               cover(ladder, at, redirecting) ||
               try_backwards(ladder, by_short_jump, at, at, (struct licence){.evicts = true}) ||
               cover(ladder, at, evicting);
    default:
        ladder->attempts = 0;
        return try_backwards(ladder, by_overlap, at, at, evicting) || cover(ladder, at, evicting) ||
               (is_entry && by_retargeting_calls(ladder, at, evicting));
    }
}

/* A system call stays where it is, if the instruction before it can carry the probe. */
static bool place_before_syscall(struct ladder *ladder, uint32_t at, enum rung rung)
{
    const struct code_map *map = ladder->map;
    uint32_t before = has(map, at, TARGET | PINNED) ? NO_INDEX : predecessor(map, at);
    if (before == NO_INDEX || !climb(ladder, before, false, MIN(rung, RUNG_ROUNDABOUT)))
        return false;
    vector_push(&ladder->touched, before);
    return is_gone(map, before);
}

/* A jump back to the entry must skip its probe. */
static bool redirect_loops(struct ladder *ladder, uint32_t entry, uint32_t function)
{
    const struct licence evicting = {.redirects = MOST_REDIRECTS, .evicts = true};
    for (const struct edge *edge = NULL; (edge = edge_next_jump(ladder->map, entry, edge));)
        if (edge_is_loop(ladder->map, edge, function) && !redirect_edge(ladder, edge, evicting))
            return false;
    return true;
}

/* Jumps are most of what a count costs. A call that stays in one window until it leaves takes only
 * the door's, and a branch that is taken there spares the jump back. */
static void try_wide_entry(struct ladder *ladder, uint32_t entry)
{
    const struct code_map *map = ladder->map;
    uint32_t end = MIN(region_at(map, entry)->end, entry + WIDE_EXIT_BYTES), ends[WIDE_EXIT_BYTES];
    size_t count = 0;
    for (uint32_t at = entry; (at = next_live(map, at, end)) < end; at++) {
        enum insn_kind kind = kind_at(map, at);
        if (!can_move(map, at) || has(map, at, MOVED) || (at != entry && has(map, at, PINNED)) ||
            insn_is_call(kind) || kind == INSN_SYSCALL || kind == INSN_LOADS_STACK)
            break;
        if (!insn_falls_through(kind) || (kind == INSN_BRANCH && at - entry < WIDE_BRANCH_BYTES))
            ends[count++] = at;
    }
    struct checkpoint before = checkpoint(ladder);
    for (unsigned tries = 0; count && tries < MOST_WIDE_TRIES; tries++) {
        if (by_near_jump(ladder, entry, ends[--count], (struct licence){0}))
            return;
        roll_back(ladder, before);
    }
}

static void place(struct ladder *ladder, struct wanted_probe *wanted, enum rung rung)
{
    bool placed =
        (wanted->probes == PROBE_SYSCALL && place_before_syscall(ladder, wanted->address, rung)) ||
        climb(ladder, wanted->address, wanted->probes & PROBE_ENTER, rung);
    wanted->failed = !placed;
    commit(ladder, wanted->address);
}

static void judge_entry(struct ladder *ladder, struct plan *plan, const struct wanted_probe *wanted)
{
    const struct code_map *map = ladder->map;
    uint32_t index = function_at(map, wanted->address);
    struct plan_function *function = &plan->functions.items[index];
    if (wanted->failed)
        function->reason = REASON_NO_ROOM_AT_ENTRY;
    else if (!redirect_loops(ladder, function->address, index) ||
             (wanted->address != function->address &&
              !redirect_loops(ladder, wanted->address, index)))
        function->reason = REASON_LOOP_AT_ENTRY;
    else if (has(map, wanted->address, KEPT) && has(map, wanted->address, ESCAPES))
        function->reason = REASON_COUNT_INEXACT;
    commit(ladder, wanted->address);
}

static void judge(struct ladder *ladder, struct plan *plan, const struct wanted_probe *wanted)
{
    if (wanted->probes & PROBE_ENTER)
        judge_entry(ladder, plan, wanted);
    if (!wanted->failed)
        return;
    plan->totals.missed_syscalls += !!(wanted->probes & PROBE_SYSCALL);
    uint32_t index = function_at(ladder->map, wanted->address);
    bool is_exit = wanted->probes & PROBES_OF_EXIT;
    if (is_exit && plan->functions.items[index].reason == REASON_NONE)
        plan->functions.items[index].reason = REASON_NO_ROOM_AT_EXIT;
}

/* A sled's own door is all that may be in it, and nothing may go round it. The program can then be
 * given a sled back while every other patch stays. */
static void claim_sled(struct ladder *ladder, const struct sled *sled)
{
    struct code_map *map = ladder->map;
    uint32_t at = sled->address - map->base, size = sled_size(sled->kind);
    size_t index = vector_lower_bound(&map->wanted, address, at);
    if (has(map, at, MOVED) || !has(map, at, LIVE))
        return;
    if (index < map->wanted.count && map->wanted.items[index].address == at) {
        struct checkpoint before = checkpoint(ladder);
        if (by_near_jump(ladder, at, at, (struct licence){0}))
            door_at(ladder, at)->kind = DOOR_SLED;
        else
            roll_back(ladder, before);
        commit(ladder, at);
    }
    for (uint32_t i = 0; i < size; i++)
        map->flags[at + i] = (map->flags[at + i] | FROZEN) & ~FREE;
    map->flags[at] |= PINNED;
    if (sled->kind != SLED_EXIT)
        map->flags[at + size] |= PINNED;
}

void choose_windows(struct code_map *map, struct plan *plan, bool widens_entries)
{
    struct ladder ladder = {
        .map = map, .last_door_in = allocate(map->size / STRETCH_BYTES + 1, sizeof(uint32_t))};
    move_whole_functions(&ladder, plan);
    vector_each (sled, &map->landmarks.sleds)
        claim_sled(&ladder, sled);
    for (enum rung rung = 0; rung < RUNG_COUNT; rung++) {
        vector_each (wanted, &map->wanted) {
            if (rung == RUNG_PLAIN && widens_entries && wanted->probes & PROBE_ENTER)
                try_wide_entry(&ladder, wanted->address);
            if (rung == RUNG_PLAIN || wanted->failed)
                place(&ladder, wanted, rung);
        }
    }
    vector_each (wanted, &map->wanted)
        judge(&ladder, plan, wanted);
    vector_free(&ladder.changes);
    vector_free(&ladder.touched);
    vector_free(&ladder.prefixed);
    free(ladder.last_door_in);
    vector_free(&ladder.door_before);
}
