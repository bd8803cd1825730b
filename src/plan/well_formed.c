/* Checks a plan from elsewhere against the image, in a small part of the time that planning takes:
 * each move is the instruction that it claims to be, each branch is linked to its own target, and
 * each door fits. Only the flow could tell whether a hidden target was overlooked. */
#include <stdatomic.h>

#include "base/parallel.h"
#include "isa/emit.h"
#include "isa/sleds.h"
#include "plan/plan.h"

#define ALL_PROBES (2 * PROBE_EXIT_IF_PASSED - 1)
#define MOVES_PER_SHARE 16384 /* a millisecond's work */

struct checker {
    const struct plan *plan;
    const struct image *image;
    struct insn_memo memo;
};

/* The bytes, if they all lie in one executable segment. */
static const uint8_t *code_at(const struct image *image, int64_t at, size_t size)
{
    vector_each (segment, &image->segments) {
        uint64_t offset = image->code_span.start + at - segment->address;
        if (segment->executable && offset < segment->file_size &&
            size <= segment->file_size - offset)
            return image->bytes + segment->file_offset + offset;
    }
    return NULL;
}

static bool is_as_decoded(struct checker *checker, const struct move *move, const uint8_t *bytes)
{
    struct insn insn;
    return insn_recall(&checker->memo, bytes, move->length, 0, &insn) &&
           insn.length == move->length && insn.kind == move->kind &&
           insn.relative_at == move->relative_at;
}

static bool probes_are_possible(const struct plan *plan, const struct move *move)
{
    unsigned probes = move->probes;
    bool needs_function = probes & ~(PROBES_OF_SYSTEM | PROBE_STARTED);
    return !(probes & ~ALL_PROBES) &&
           (move->function < plan->functions.count ||
            (move->function == NO_INDEX && !needs_function)) &&
           (!(probes & PROBE_EXIT_IF_TAKEN) || move->kind == INSN_BRANCH) &&
           (!(probes & PROBE_EXIT_IF_OUTSIDE) || move->kind == INSN_JUMP_INDIRECT) &&
           (!(probes & PROBE_SYSCALL) || move->kind == INSN_SYSCALL);
}

static bool link_is_right(const struct plan *plan, const struct move *move, const uint8_t *bytes)
{
    if (move->target == NO_INDEX)
        return true;
    if (move->target >= plan->moves.count || !insn_has_target(move->kind))
        return false;
    const struct move *target = &plan->moves.items[move->target];
    uint64_t to = insn_target(bytes, move->length, move->address);
    /* A loop to a landing mark goes to the entry probe after it. */
    return move_has_stub(target) &&
           (to == target->address || (move->loops && move->function != NO_INDEX &&
                                      to == plan->functions.items[move->function].address));
}

static bool is_idle_sled(const struct image *image, const struct move *move)
{
    for (enum sled_kind kind = 0; kind < SLED_KIND_COUNT; kind++)
        if (sled_is_idle(kind, image_at(image, image->code_span.start + move->address)))
            return true;
    return false;
}

static bool door_is_possible(const struct checker *checker, const struct move *move,
                             const uint8_t *bytes)
{
    const struct image *image = checker->image;
    switch (move_is_retargeted(move) ? DOOR_RETARGET : move->door) {
    case DOOR_SLED:
        return !move->detail && is_idle_sled(image, move);
    case DOOR_NEAR:
        return (!move->detail || memchr(harmless_prefixes, move->detail, harmless_prefix_count)) &&
               code_at(image, move->address, NEAR_JUMP_SIZE + !!move->detail);
    case DOOR_SHORT:
    case DOOR_OVERLAP:
        return move->island - SHORT_JUMP_SIZE >= -SHORT_JUMP_BACK &&
               move->island - SHORT_JUMP_SIZE <= SHORT_JUMP_FORWARD &&
               code_at(image, move->address, SHORT_JUMP_SIZE) &&
               code_at(image, (int64_t)move->address + move->island, NEAR_JUMP_SIZE);
    case DOOR_CALL:
        return move->detail >= NEAR_JUMP_SIZE && move->detail <= INSN_MOST_BYTES &&
               code_at(image, move->address, move->detail);
    case DOOR_RETARGET:
        return move->target != NO_INDEX && insn_reaches_far(bytes, move->length) &&
               checker->plan->moves.items[move->target].group == move->group;
    case DOOR_IN_PLACE:
        return move->kind == INSN_SYSCALL || insn_is_call(move->kind);
    default:
        return move->door < DOOR_COUNT;
    }
}

static bool event_is_possible(const struct image *image, const struct move *move)
{
    struct sled_event event;
    return !(move->probes & PROBE_EVENT) ||
           sled_read_event(image_at(image, image->code_span.start + move->address), &event);
}

static bool move_is_possible(struct checker *checker, const struct move *move)
{
    const struct plan *plan = checker->plan;
    const uint8_t *bytes = code_at(checker->image, move->address, move->length);
    return bytes && move->length && is_as_decoded(checker, move, bytes) &&
           move->group < plan->totals.groups && probes_are_possible(plan, move) &&
           link_is_right(plan, move, bytes) && door_is_possible(checker, move, bytes) &&
           event_is_possible(checker->image, move);
}

static bool functions_are_possible(const struct plan *plan, const struct image *image)
{
    uint32_t previous = 0;
    vector_each (function, &plan->functions) {
        if (function->address < previous || function->reason >= REASON_COUNT ||
            function->block_refusal >= REFUSAL_COUNT || function->group >= plan->totals.groups ||
            !code_at(image, function->address, function->size))
            return false;
        previous = function->address;
    }
    previous = 0;
    vector_each (fragment, &plan->fragments) {
        if (fragment->function < previous || fragment->function >= plan->functions.count ||
            fragment->start >= fragment->end ||
            !code_at(image, fragment->start, fragment->end - fragment->start))
            return false;
        previous = fragment->function;
    }
    return true;
}

static bool ties_are_possible(const struct plan *plan)
{
    uint32_t previous = 0;
    vector_each (tie, &plan->ties) {
        if (tie->function < previous || tie->kind > TIE_POINTED_IMPORT || tie->to == UINT64_MAX ||
            (tie->kind < TIE_IMPORT && tie->function >= plan->functions.count) ||
            (tie->kind == TIE_TO_FUNCTION && tie->to >= plan->functions.count))
            return false;
        previous = tie->function;
    }
    return true;
}

static bool is_link_to(const struct plan *plan, const struct plan_block *from, uint32_t link)
{
    return link == NO_INDEX ||
           (link < plan->blocks.count && plan->blocks.items[link].function == from->function);
}

/* It has a first move, in the group of its function. */
static bool block_is_possible(const struct plan *plan, const struct image *image,
                              const struct plan_block *block)
{
    size_t head = vector_lower_bound(&plan->moves, address, block->address);
    return block->function < plan->functions.count && block->size &&
           code_at(image, block->address, block->size) && is_link_to(plan, block, block->next) &&
           is_link_to(plan, block, block->target) && head < plan->moves.count &&
           plan->moves.items[head].group == plan->functions.items[block->function].group &&
           (plan->moves.items[head].address < block->address + block->size ||
            block->next == block + 1 - plan->blocks.items);
}

static bool blocks_are_possible(const struct plan *plan, const struct image *image)
{
    vector_each (block, &plan->blocks) {
        const struct plan_block *before = block == plan->blocks.items ? NULL : block - 1;
        if (!block_is_possible(plan, image, block) ||
            (before &&
             (before->function > block->function ||
              (before->function == block->function && before->address >= block->address))))
            return false;
    }
    return true;
}

struct check {
    const struct plan *plan;
    const struct image *image;
    size_t share_size;
    atomic_bool has_failed;
};

static void check_share(void *context, size_t share)
{
    struct check *check = context;
    const struct move *moves = check->plan->moves.items;
    struct checker checker = {.plan = check->plan, .image = check->image};
    const uint8_t *code = image_at(check->image, check->image->code_span.start).at;
    size_t end = MIN((share + 1) * check->share_size, check->plan->moves.count);
    for (size_t i = share * check->share_size; i < end; i++) {
        plan_prefetch_code(check->plan, code, i);
        if ((i && moves[i].address < (uint64_t)moves[i - 1].address + moves[i - 1].length) ||
            !move_is_possible(&checker, &moves[i]))
            check->has_failed = true;
    }
    insn_memo_free(&checker.memo);
}

bool plan_is_well_formed(const struct plan *plan, const struct image *image)
{
    if (plan->totals.groups > image->code_span.end - image->code_span.start ||
        !functions_are_possible(plan, image) || !ties_are_possible(plan))
        return false;
    size_t shares = MIN(plan->moves.count / MOVES_PER_SHARE + 1, parallel_workers());
    struct check check = {plan, image, plan->moves.count / shares + 1, false};
    parallel_for(shares, check_share, &check);
    return !check.has_failed && blocks_are_possible(plan, image);
}
