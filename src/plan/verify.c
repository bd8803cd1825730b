/* The builder says where each move's stub starts. That is only a claim, proved here by induction:
 * every way into a moved instruction leads to its stub, and from each stub the patched program
 * passes the planned probes, does what the instruction did, and arrives at the stub or the
 * untouched bytes of whatever comes next. Each step is checked once and alone, so a fault is its
 * own group's. */
#include "plan/verify.h"

#include <limits.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "isa/describe.h"
#include "plan/stubs.h"

#define BATCH_MOVES 16384
/* Most moves are the same few hundred instructions of prologues and epilogues. */
#define KNOWN_BITS 10
/* More than the probes of one instruction and the jumps of one door. */
#define MOST_HOPS 16
/* Any addresses will do that are near the stubs and outside them. */
#define ROUTINES_BELOW_STUBS 16
#define PROBES_OF_ENTRY (PROBE_STARTED | PROBE_ENTER | PROBE_ARGUMENT)
#define PROBES_AFTER (PROBE_EXIT_IF_TAKEN | PROBE_EXIT_IF_PASSED)

/* An instruction of up to 8 bytes that means the same anywhere. */
struct known {
    uint64_t bytes;
    struct description description;
};

struct verifier {
    const struct code_map *map;
    const struct plan *plan;
    struct stubs stubs;
    struct routines routines;
    uint8_t *edited;     /* a bit for each byte of the code */
    atomic_bool *failed; /* by group */
    uint32_t *stretches; /* of the moves */
    uint32_t *edit_stretches;
    /* Each batch has its own. */
    struct known *known;
    uint8_t *window;
};

static const struct move *move_at_offset(const struct verifier *verifier, uint32_t at)
{
    return move_in_stretch(verifier->map, verifier->plan, verifier->stretches, at);
}

static uint64_t address_of(const struct verifier *verifier, const struct move *move)
{
    return verifier->map->base + move->address;
}

static const struct move *move_at(const struct verifier *verifier, uint64_t address)
{
    uint64_t at = address - verifier->map->base;
    return at < verifier->map->size ? move_at_offset(verifier, at) : NULL;
}

static uint64_t stub_of(const struct verifier *verifier, const struct move *move, bool after_entry)
{
    const struct labels *labels = &verifier->stubs.labels[move - verifier->plan->moves.items];
    return verifier->stubs.code.address + (after_entry ? labels->after_entry : labels->start);
}

static bool in_stubs(const struct verifier *verifier, uint64_t address)
{
    return address - verifier->stubs.code.address < verifier->stubs.code.bytes.count;
}

/* One instruction's worth, until the next call. A copy of all the code would take far longer. */
static struct cursor edited_code_at(const struct verifier *verifier, uint32_t at)
{
    const struct stubs *stubs = &verifier->stubs;
    struct cursor original = map_bytes(verifier->map, at);
    size_t size = MIN(cursor_left(&original), INSN_MOST_BYTES);
    if (size)
        memcpy(verifier->window, original.at, size);
    for (size_t i = stretch_lower_bound(&stubs->edits, address, at - MIN(at, INSN_MOST_BYTES),
                                        verifier->edit_stretches);
         i < stubs->edits.count && stubs->edits.items[i].address < at + size; i++) {
        const struct edit *edit = &stubs->edits.items[i];
        for (uint32_t k = MAX(edit->address, at); k < MIN(edit->address + edit->size, at + size);
             k++)
            verifier->window[k - at] = edit->bytes[k - edit->address];
    }
    return cursor_over(verifier->window, size);
}

static struct cursor patched_at(const struct verifier *verifier, uint64_t address)
{
    const struct code *code = &verifier->stubs.code;
    uint64_t at = address - verifier->map->base;
    if (in_stubs(verifier, address))
        return cursor_over(code->bytes.items + (address - code->address),
                           code_here(code) - address);
    return at < verifier->map->size ? edited_code_at(verifier, at) : cursor_over(NULL, 0);
}

static bool describe_at(struct cursor bytes, uint64_t address, struct description *out)
{
    return bytes.at && describe(bytes.at, cursor_left(&bytes), address, out);
}

/* The same, for one that is likely to be of this length. */
static bool describe_likely(const struct verifier *verifier, struct cursor bytes, uint64_t address,
                            size_t length, struct description *out)
{
    uint64_t word;
    if (length > sizeof word || cursor_left(&bytes) < sizeof word)
        return describe_at(bytes, address, out);
    memcpy(&word, bytes.at, sizeof word);
    word <<= 8 * (sizeof word - length);
    struct known *known = &verifier->known[word * HASH_SPREAD >> (64 - KNOWN_BITS)];
    if (known->bytes == word && known->description.length == length) {
        *out = known->description;
        return true;
    }
    if (!describe_at(bytes, address, out))
        return false;
    if (out->length == length && !out->is_relative)
        *known = (struct known){word, *out};
    return true;
}

static bool is_edited(const struct verifier *verifier, uint64_t address, unsigned length)
{
    uint64_t at = address - verifier->map->base;
    for (; length-- && at < verifier->map->size; at++)
        if (verifier->edited[at / CHAR_BIT] >> at % CHAR_BIT & 1)
            return true;
    return false;
}

static bool has_door(const struct move *move)
{
    return move->door == DOOR_NEAR || move->door == DOOR_SHORT || move->door == DOOR_OVERLAP ||
           move->door == DOOR_CALL || move->door == DOOR_SLED;
}

/* Steps over one jump that we wrote. */
static bool pass_jump(const struct verifier *verifier, uint64_t *pc)
{
    struct description jump;
    if ((!in_stubs(verifier, *pc) && !is_edited(verifier, *pc, 1)) ||
        !describe_at(patched_at(verifier, *pc), *pc, &jump) || jump.passage != PASSAGE_JUMP)
        return false;
    *pc = jump.target;
    return true;
}

/* Steps over the probes in the set, each of which must call its own routine. */
static bool pass_probes(const struct verifier *verifier, uint64_t *pc, unsigned probes)
{
    const struct routines *routines = &verifier->routines;
    for (; probes; probes &= probes - 1) {
        unsigned probe = probes & -probes;
        struct cursor bytes = patched_at(verifier, *pc);
        uint64_t routine = 0;
        if (in_stubs(verifier, *pc))
            *pc += describe_probe(bytes.at, cursor_left(&bytes), *pc, &routine);
        if (routine != (probe == PROBE_STARTED      ? routines->started
                        : probe == PROBE_SYSCALL    ? routines->syscall
                        : probe & PROBES_OF_PAYLOAD ? routines->payload
                        : probe & PROBES_OF_SYSTEM  ? routines->stack_change
                                                    : routines->record))
            return false;
    }
    return true;
}

static bool leads_to(const struct verifier *verifier, uint64_t pc, uint64_t goal)
{
    for (unsigned hops = 0; pc != goal; hops++)
        if (hops == MOST_HOPS || !pass_jump(verifier, &pc))
            return false;
    return true;
}

/* Whether the patched program, at `pc`, goes on as the original does at `original`. */
static bool arrives(const struct verifier *verifier, uint64_t pc, uint64_t original)
{
    const struct move *move = move_at(verifier, original);
    if (!move)
        return leads_to(verifier, pc, original) && !is_edited(verifier, original, 1);
    return (move_has_stub(move) && move->door != DOOR_CALL &&
            leads_to(verifier, pc, stub_of(verifier, move, false))) ||
           ((has_door(move) || !move_has_stub(move)) && leads_to(verifier, pc, original));
}

/* The entry probe that a branch leads back to from inside its own function, or NULL. */
static const struct move *entry_looped_to(const struct verifier *verifier, const struct move *move,
                                          const struct description *branch)
{
    if (branch->passage == PASSAGE_CALL || move->function == NO_INDEX)
        return NULL;
    uint32_t start = verifier->plan->functions.items[move->function].address;
    uint32_t place = entry_probe_place(verifier->map, start);
    uint64_t to = branch->target - verifier->map->base;
    const struct move *entry = to == start || to == place ? move_at_offset(verifier, place) : NULL;
    return entry && (entry->probes & PROBE_ENTER) ? entry : NULL;
}

static bool check_taken(const struct verifier *verifier, const struct move *move,
                        const struct description *was, uint64_t pc)
{
    /* A branch with no long form gets to its probe by a jump. */
    if (move->probes & PROBE_EXIT_IF_TAKEN) {
        pass_jump(verifier, &pc);
        if (!pass_probes(verifier, &pc, PROBE_EXIT_IF_TAKEN))
            return false;
    }
    const struct move *entry = entry_looped_to(verifier, move, was);
    return entry
               ? entry->door != DOOR_CALL && leads_to(verifier, pc, stub_of(verifier, entry, true))
               : arrives(verifier, pc, was->target);
}

static bool check_passed(const struct verifier *verifier, const struct move *move, uint64_t pc)
{
    if (move->probes & PROBE_EXIT_IF_PASSED) {
        for (unsigned hops = 0; hops < MOST_HOPS && pass_jump(verifier, &pc);)
            hops++;
        if (!pass_probes(verifier, &pc, PROBE_EXIT_IF_PASSED))
            return false;
    }
    return arrives(verifier, pc, address_of(verifier, move) + move->length);
}

/* Whether the only way to a moved call is through a door that has made a real one, with the same
 * return address. */
static bool follows_call_door(const struct verifier *verifier, const struct move *call)
{
    const struct move *move = call;
    while (move->door == DOOR_NONE && !has(verifier->map, move->address, TARGET) &&
           move > verifier->plan->moves.items &&
           move[-1].address + move[-1].length == move->address)
        move--;
    return move->door == DOOR_CALL && move->address + move->detail == call->address + call->length;
}

/* Compares the instruction at `pc` with the one that it stands for. */
static bool check_instruction(const struct verifier *verifier, const struct move *move, uint64_t pc)
{
    uint64_t original = address_of(verifier, move);
    struct cursor bytes = patched_at(verifier, pc);
    struct description was, is;
    if (!describe_likely(verifier, image_at(verifier->map->image, original), original, move->length,
                         &was) ||
        was.length != move->length || !describe_likely(verifier, bytes, pc, move->length, &is))
        return false;
    uint64_t next = pc + is.length;
    if (was.passage == PASSAGE_CALL && pc != original &&
        ((was.target != original + was.length && !follows_call_door(verifier, move)) ||
         !describe_moved_call(bytes.at, cursor_left(&bytes), pc, &is, &next)))
        return false;
    if (is.meaning != was.meaning || is.passage != was.passage ||
        (was.is_direct && !check_taken(verifier, move, &was, is.target)))
        return false;
    if (was.passage == PASSAGE_CALL || pc == original)
        return next == original + was.length;
    return was.passage == PASSAGE_JUMP || was.passage == PASSAGE_AWAY ||
           check_passed(verifier, move, next);
}

static bool check_stub(const struct verifier *verifier, const struct move *move)
{
    uint64_t pc = stub_of(verifier, move, false);
    if (!pass_probes(verifier, &pc, move->probes & PROBES_OF_ENTRY) ||
        pc != stub_of(verifier, move, true) ||
        !pass_probes(verifier, &pc, move->probes & ~(PROBES_OF_ENTRY | PROBES_AFTER)))
        return false;
    return move->door == DOOR_IN_PLACE ? leads_to(verifier, pc, address_of(verifier, move))
                                       : check_instruction(verifier, move, pc);
}

static bool check_door(const struct verifier *verifier, const struct move *move)
{
    uint64_t pc = address_of(verifier, move);
    if (move->door == DOOR_CALL) {
        struct description call;
        if (!describe_at(patched_at(verifier, pc), pc, &call) || call.passage != PASSAGE_CALL ||
            !in_stubs(verifier, call.target))
            return false;
        struct cursor bytes = patched_at(verifier, call.target);
        size_t drop = describe_drop_return_address(bytes.at, cursor_left(&bytes));
        pc = drop ? call.target + drop : 0;
    }
    return leads_to(verifier, pc, stub_of(verifier, move, false));
}

/* The move at `at`, if it is applied whenever `move` is. */
static const struct move *fellow_at(const struct verifier *verifier, const struct move *move,
                                    uint32_t at)
{
    const struct move *other = move_at_offset(verifier, at);
    return other && other->group == move->group ? other : NULL;
}

/* Whether nothing but stubs and retargeted branches lead to a move that has no door. */
static bool is_closed_off(const struct verifier *verifier, const struct move *move)
{
    const struct code_map *map = verifier->map;
    uint32_t before = predecessor(map, move->address);
    if (before != NO_INDEX) {
        const struct move *previous = fellow_at(verifier, move, before);
        if (!previous || !(has_door(previous) || previous->door == DOOR_NONE))
            return false;
    }
    for (const struct edge *edge = NULL; (edge = edge_next(map, move->address, edge));) {
        const struct move *branch = fellow_at(verifier, move, edge->from);
        if (!branch || (branch->door == DOOR_KEPT && move->door != DOOR_KEPT))
            return false;
    }
    return move->door == DOOR_KEPT || !has(map, move->address, PINNED);
}

static bool check_move(const struct verifier *verifier, const struct move *move)
{
    uint64_t address = address_of(verifier, move);
    if (move->door == DOOR_RETARGET)
        return !move->probes && check_instruction(verifier, move, address);
    if (move_is_retargeted(move) ? !check_instruction(verifier, move, address)
                                 : (move->door == DOOR_KEPT || move->door == DOOR_IN_PLACE) &&
                                       is_edited(verifier, address, move->length))
        return false;
    return (has_door(move) ? check_door(verifier, move) : is_closed_off(verifier, move)) &&
           check_stub(verifier, move);
}

static void check_batch(void *context, size_t batch)
{
    struct known known[1 << KNOWN_BITS] = {0};
    struct verifier own = *(const struct verifier *)context, *verifier = &own;
    const struct plan *plan = verifier->plan;
    own.known = known;
    own.window = (uint8_t[INSN_MOST_BYTES]){0};
    for (size_t i = batch * BATCH_MOVES; i < MIN(plan->moves.count, (batch + 1) * BATCH_MOVES); i++)
        if (!check_move(verifier, &plan->moves.items[i]))
            verifier->failed[plan->moves.items[i].group] = true;
}

/* Whether a byte is filler, or belongs to an instruction that the edit's group answers for. */
static bool may_edit(const struct verifier *verifier, const struct move *editor, uint32_t at)
{
    const struct code_map *map = verifier->map;
    if (at >= map->size || is_edited(verifier, map->base + at, 1) || has(map, at, FOREIGN))
        return false;
    if (at - editor->address < editor->length)
        return true;
    bool is_covered = has(map, at, COVERED);
    if (!is_covered && has(map, at, PINNED))
        return false;
    uint32_t start = at;
    while (start && at - start < INSN_MOST_BYTES &&
           !(is_covered ? has(map, start, LIVE) : map->shapes[start]))
        start--;
    if (is_covered)
        return fellow_at(verifier, editor, start);
    return kind_at(map, start) == INSN_NOP || kind_at(map, start) == INSN_BREAKPOINT;
}

static void apply_edits(struct verifier *verifier)
{
    vector_each (edit, &verifier->stubs.edits) {
        const struct move *editor = &verifier->plan->moves.items[edit->move];
        for (uint32_t at = edit->address; at < edit->address + edit->size; at++) {
            if (!may_edit(verifier, editor, at)) {
                verifier->failed[editor->group] = true;
                edit->size = at - edit->address;
                break;
            }
            verifier->edited[at / CHAR_BIT] |= 1 << at % CHAR_BIT;
        }
    }
    vector_sort_by(&verifier->stubs.edits, address);
    verifier->edit_stretches = stretches_of(&verifier->stubs.edits, address, verifier->map->size);
}

/* A function that is called full has every probe that it needs. */
static void check_completeness(const struct verifier *verifier)
{
    const struct plan *plan = verifier->plan;
    vector_each (wanted, &verifier->map->wanted) {
        unsigned needed = wanted->probes & ~(PROBES_OF_SYSTEM | PROBE_STARTED);
        const struct move *move = move_at_offset(verifier, wanted->address);
        if (!needed || (move && (move->probes & needed) == needed))
            continue;
        const struct plan_function *function =
            &plan->functions.items[function_at(verifier->map, wanted->address)];
        if (function->reason == REASON_NONE)
            verifier->failed[function->group] = true;
    }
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
    struct stub_request request = {
        .address = address,
        .routines = {routines, routines + 1, routines + 2, routines + 3, routines + 4},
        .reports_start = true,
        .is_plain = true};
    auto_free uint8_t *edited = allocate(map->size / CHAR_BIT + 1, 1);
    auto_free atomic_bool *failed = allocate(plan->totals.groups, sizeof *failed);
    auto_free uint32_t *stretches = stretches_of(&plan->moves, address, map->size);
    struct verifier verifier = {map, plan, .routines = request.routines, edited, failed, stretches};

    stubs_draft(plan, map->image, &request, &verifier.stubs);
    vector_each (group, &verifier.stubs.groups_out_of_reach)
        failed[*group] = true;
    apply_edits(&verifier);
    check_completeness(&verifier);
    parallel_for(ALIGN_UP(plan->moves.count, BATCH_MOVES) / BATCH_MOVES, check_batch, &verifier);
    stubs_free(&verifier.stubs);
    free(verifier.edit_stretches);
    refuse_failed(plan, failed);
    drop_idle_groups(plan);
}
