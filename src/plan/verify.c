#include "plan/verify.h"

#include <stdatomic.h>

#include "arch/describe.h"
#include "base/parallel.h"
#include "plan/stubs.h"

#define BATCH_MOVES 4096
/* A longer chain of jumps is a loop. */
#define MOST_HOPS 64
/* Any addresses will do that are near the stubs and outside them. */
#define ROUTINES_BELOW_STUBS 16

struct verifier {
    const struct code_map *map;
    const struct plan *plan;
    struct stubs stubs;
    struct routines routines;
    uint8_t *patched; /* the code */
    uint8_t *edited;  /* for each of its bytes */
    atomic_bool *failed;
};

/* The original is at `original` when the patched program is at `patched`. */
struct pair {
    uint64_t original, patched;
    unsigned probes_due; /* beyond those of the instruction */
    bool skips_entry;
};

typedef VECTOR(struct pair) pair_list;

static const struct move *move_at(const struct verifier *verifier, uint64_t address)
{
    const struct plan *plan = verifier->plan;
    uint64_t at = address - verifier->map->base;
    size_t index = vector_lower_bound(&plan->moves, address, at);
    return index < plan->moves.count && plan->moves.items[index].address == at
               ? &plan->moves.items[index]
               : NULL;
}

static bool in_stubs(const struct verifier *verifier, uint64_t address)
{
    return address - verifier->stubs.code.address < verifier->stubs.code.bytes.count;
}

static struct cursor patched_at(const struct verifier *verifier, uint64_t address)
{
    const struct code *code = &verifier->stubs.code;
    uint64_t at = address - verifier->map->base;
    if (in_stubs(verifier, address))
        return cursor_over(code->bytes.items + (address - code->address),
                           code_here(code) - address);
    return at < verifier->map->size ? cursor_over(verifier->patched + at, verifier->map->size - at)
                                    : cursor_over(NULL, 0);
}

static bool describe_at(struct cursor bytes, uint64_t address, struct description *out)
{
    return bytes.at && describe(bytes.at, cursor_left(&bytes), address, out);
}

static bool is_edited(const struct verifier *verifier, uint64_t address, unsigned length)
{
    uint64_t at = address - verifier->map->base;
    return at < verifier->map->size &&
           memchr(verifier->edited + at, 1, MIN(length, verifier->map->size - at));
}

static bool is_routine(const struct verifier *verifier, uint64_t address)
{
    const struct routines *routines = &verifier->routines;
    return address == routines->record || address == routines->syscall ||
           address == routines->started;
}

/* Follows the original over the jumps that were moved. Returns the move that it stops at, if any.
 */
static const struct move *settle_original(const struct verifier *verifier, struct pair *pair,
                                          unsigned *hops)
{
    for (;; ++*hops) {
        const struct move *move = move_at(verifier, pair->original);
        if (!move || *hops == MOST_HOPS)
            return move;
        unsigned skipped =
            PROBE_EXIT_IF_TAKEN | (pair->skips_entry ? PROBE_ENTER | PROBE_STARTED : 0);
        pair->probes_due += __builtin_popcount(move->probes & ~skipped);
        struct description jump;
        if (!describe_at(image_at(verifier->map->image, pair->original), pair->original, &jump) ||
            jump.passage != PASSAGE_JUMP)
            return move;
        pair->skips_entry = move->loops;
        pair->original =
            move->loops ? verifier->map->base + verifier->plan->moves.items[move->target].address
                        : jump.target;
    }
}

/* Follows the patched program over our jumps and probes, and describes the instruction after them.
 */
static bool settle_patched(const struct verifier *verifier, struct pair *pair,
                           struct description *next)
{
    for (unsigned hops = 0; hops < 8 * MOST_HOPS; hops++) {
        struct cursor bytes = patched_at(verifier, pair->patched);
        bool is_stub = in_stubs(verifier, pair->patched);
        uint64_t routine;
        size_t probe =
            is_stub ? describe_probe(bytes.at, cursor_left(&bytes), pair->patched, &routine) : 0;
        if (probe && is_routine(verifier, routine)) {
            pair->patched += probe;
            pair->probes_due--;
            continue;
        }
        if (!describe_at(bytes, pair->patched, next))
            return !is_stub && !is_edited(verifier, pair->patched, 1);
        bool is_ours = is_stub || is_edited(verifier, pair->patched, 1);
        size_t drop = 0;
        if (is_ours && next->passage == PASSAGE_CALL && in_stubs(verifier, next->target)) {
            bytes = patched_at(verifier, next->target);
            const struct move *move = move_at(verifier, pair->patched);
            if (move && move->door == DOOR_CALL)
                drop = describe_drop_return_address(bytes.at, cursor_left(&bytes));
        }
        if (!drop && !(is_ours && next->passage == PASSAGE_JUMP))
            return true;
        pair->patched = next->target + drop;
    }
    return false;
}

static void add_pair(pair_list *pairs, struct pair pair)
{
    vector_each (seen, pairs)
        if (seen->original == pair.original && seen->patched == pair.patched)
            return;
    vector_push(pairs, pair);
}

static bool check_step(const struct verifier *verifier, struct pair pair, pair_list *pairs)
{
    unsigned hops = 0;
    const struct move *move = settle_original(verifier, &pair, &hops);
    struct description was, is = {.length = 1};
    bool settled = settle_patched(verifier, &pair, &is);
    if (hops == MOST_HOPS)
        return !settled; /* both spin for ever */
    if (!settled || pair.probes_due)
        return false;
    if (!move || move->door == DOOR_IN_PLACE)
        return pair.patched == pair.original && !is_edited(verifier, pair.original, is.length);
    if (!describe_at(image_at(verifier->map->image, pair.original), pair.original, &was))
        return false;

    uint64_t returns_to = pair.patched + is.length;
    struct cursor bytes = patched_at(verifier, pair.patched);
    if (was.passage == PASSAGE_CALL && in_stubs(verifier, pair.patched) &&
        !describe_moved_call(bytes.at, cursor_left(&bytes), pair.patched, &is, &returns_to))
        return false;
    if (is.meaning != was.meaning || is.passage != was.passage ||
        (was.passage == PASSAGE_CALL && returns_to != pair.original + was.length))
        return false;
    if (was.passage == PASSAGE_NEXT || was.passage == PASSAGE_BRANCH)
        add_pair(pairs, (struct pair){.original = pair.original + was.length,
                                      .patched = pair.patched + is.length});
    if (move->loops)
        was.target = verifier->map->base + verifier->plan->moves.items[move->target].address;
    /* A callee that keeps its door is checked from there. */
    if (was.target && (was.passage != PASSAGE_CALL || was.target != is.target))
        add_pair(pairs, (struct pair){was.target, is.target, !!(move->probes & PROBE_EXIT_IF_TAKEN),
                                      move->loops});
    return true;
}

/* Whether execution that isn't in a stub can come to this instruction. */
static bool is_entered(const struct code_map *map, uint32_t at)
{
    uint32_t before = predecessor(map, at);
    if (has(map, at, PINNED) ||
        (before != NO_INDEX && (!has(map, before, MOVED) || has(map, before, KEPT))))
        return true;
    for (const struct edge *edge = NULL; (edge = edge_next(map, at, edge));)
        if (!has(map, edge->from, MOVED | LISTED))
            return true;
    return false;
}

static bool check_move(const struct verifier *verifier, const struct move *move, pair_list *pairs)
{
    uint64_t address = verifier->map->base + move->address;
    if (move->door == DOOR_KEPT || move->door == DOOR_IN_PLACE)
        return !is_edited(verifier, address, move->length);
    if (move->door != DOOR_RETARGET && !is_entered(verifier->map, move->address))
        return true;
    pairs->count = 0;
    vector_push(pairs, (struct pair){.original = address, .patched = address});
    for (size_t i = 0; i < pairs->count; i++)
        if (!check_step(verifier, pairs->items[i], pairs))
            return false;
    return true;
}

static void check_batch(void *context, size_t batch)
{
    const struct verifier *verifier = context;
    const struct plan *plan = verifier->plan;
    auto_vector pair_list pairs = {0};
    for (size_t i = batch * BATCH_MOVES; i < MIN(plan->moves.count, (batch + 1) * BATCH_MOVES); i++)
        if (!check_move(verifier, &plan->moves.items[i], &pairs))
            verifier->failed[plan->moves.items[i].group] = true;
}

/* Whether a byte is filler, or belongs to an instruction that the plan answers for. */
static bool may_edit(const struct verifier *verifier, uint32_t at)
{
    const struct code_map *map = verifier->map;
    if (at >= map->size || verifier->edited[at] || has(map, at, FOREIGN))
        return false;
    bool is_covered = has(map, at, COVERED);
    if (!is_covered && has(map, at, PINNED))
        return false;
    while (at && !map->shapes[at] && has(map, at, COVERED) == is_covered)
        at--;
    while (is_covered && !has(map, at, LIVE))
        at--;
    if (is_covered)
        return has(map, at, MOVED | LISTED);
    return kind_at(map, at) == INSN_NOP || kind_at(map, at) == INSN_BREAKPOINT;
}

static bool apply_edits(struct verifier *verifier)
{
    const struct code_map *map = verifier->map;
    vector_each (segment, &map->image->segments)
        if (segment->executable && segment->file_size)
            memcpy(verifier->patched + (segment->address - map->base),
                   map->image->bytes + segment->file_offset, segment->file_size);
    vector_each (edit, &verifier->stubs.edits) {
        for (unsigned i = 0; i < edit->size; i++) {
            if (!may_edit(verifier, edit->address + i))
                return false;
            verifier->patched[edit->address + i] = edit->bytes[i];
            verifier->edited[edit->address + i] = 1;
        }
    }
    return true;
}

static void refuse_failed(struct plan *plan, const atomic_bool *failed)
{
    for (size_t group = 0; group < plan->totals.groups; group++)
        plan->totals.failed_verifications += failed[group];
    vector_each (function, &plan->functions)
        if (failed[function->group])
            function->reason = REASON_UNVERIFIED;
    vector_each (move, &plan->moves) {
        if (!failed[move->group])
            continue;
        plan->totals.missed_syscalls += !!(move->probes & PROBE_SYSCALL);
        move->probes = 0;
    }
}

/* A group that has no probe is never applied, and so has nothing to check. */
static void drop_idle_groups(struct plan *plan)
{
    auto_free bool *has_probe = allocate(plan->totals.groups, sizeof *has_probe);
    auto_free uint32_t *new_index = allocate(plan->moves.count, sizeof *new_index);
    vector_each (move, &plan->moves)
        has_probe[move->group] |= move->probes != 0;
    size_t count = 0;
    for (size_t i = 0; i < plan->moves.count; i++) {
        new_index[i] = has_probe[plan->moves.items[i].group] ? count : NO_INDEX;
        if (new_index[i] != NO_INDEX)
            plan->moves.items[count++] = plan->moves.items[i];
    }
    plan->moves.count = count;
    vector_each (move, &plan->moves)
        if (move->target != NO_INDEX)
            move->target = new_index[move->target];
}

void verify_plan(const struct code_map *map, struct plan *plan)
{
    drop_idle_groups(plan);
    uint64_t address = map->image->code_span.end + NEAR_JUMP_REACH / 8;
    uint64_t routines = address - ROUTINES_BELOW_STUBS;
    struct stub_request request = {.address = address,
                                   .routines = {routines, routines + 1, routines + 2},
                                   .reports_start = true};
    auto_free uint8_t *patched = allocate(map->size, 1);
    auto_free uint8_t *edited = allocate(map->size, 1);
    auto_free atomic_bool *failed = allocate(plan->totals.groups, sizeof *failed);
    struct verifier verifier = {map, plan, .routines = request.routines, patched, edited, failed};

    auto_error struct error *err = stubs_build(plan, map->image, &request, &verifier.stubs);
    if (!err && apply_edits(&verifier))
        parallel_for(ALIGN_UP(plan->moves.count, BATCH_MOVES) / BATCH_MOVES, check_batch,
                     &verifier);
    else
        for (size_t group = 0; group < plan->totals.groups; group++)
            failed[group] = true;
    stubs_free(&verifier.stubs);
    refuse_failed(plan, failed);
    drop_idle_groups(plan);
}
