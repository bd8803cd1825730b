#include "plan/plan.h"

#include "arch/emit.h"
#include "plan/verify.h"

static const struct {
    enum function_status status;
    const char *text;
} reasons[REASON_COUNT] = {
    [REASON_NONE] = {STATUS_FULL, ""},
    [REASON_COUNT_INEXACT] = {STATUS_ENTRY_ONLY,
                              "too small for a jump: only direct calls are seen, and its address "
                              "is taken"},
    [REASON_NO_ROOM_AT_EXIT] = {STATUS_ENTRY_ONLY, "no room for a jump at one of its exits"},
    [REASON_FALLS_OFF_END] = {STATUS_ENTRY_ONLY, "it runs on into the next function"},
    [REASON_UNREACHED_CODE] = {STATUS_ENTRY_ONLY,
                               "an indirect jump leads to code that we can't follow"},
    [REASON_NO_ROOM_AT_ENTRY] = {STATUS_REFUSED, "no room for a jump at its entry"},
    [REASON_LOOP_AT_ENTRY] = {STATUS_REFUSED, "a loop back to its entry can't be told from a call"},
    [REASON_UNDECODABLE] = {STATUS_REFUSED, "it holds bytes that are no known instruction"},
    [REASON_MID_FRAME] = {STATUS_REFUSED,
                          "it is entered with more than a return address on the stack"},
    [REASON_FOREIGN] = {STATUS_REFUSED, "its bytes are rewritten, copied or read at run time"},
    [REASON_MAY_BE_DATA] = {STATUS_REFUSED,
                            "only a pointer leads here, so it may be data; --at traces it anyway"},
    [REASON_UNVERIFIED] = {STATUS_REFUSED, "its patch failed verification"},
};

enum function_status reason_status(enum reason reason)
{
    return reasons[reason].status;
}

const char *reason_text(enum reason reason)
{
    return reasons[reason].text;
}

const char *status_text(enum function_status status)
{
    static const char *const texts[] = {"full", "entry-only", "refused"};
    return texts[status];
}

static void forget_functions(struct plan *plan)
{
    plan->functions.count = plan->fragments.count = 0;
    vector_each (move, &plan->moves)
        move->function = NO_INDEX;
}

void plan_make(const struct image *image, const struct plan_options *options, struct plan *plan)
{
    *plan = (struct plan){0};
    struct code_map map;
    code_map_init(&map, image);
    if (image->untraceable)
        vector_push(&map.landmarks.foreign, image->code_span);
    sweep(&map, options->progress);
    follow_flow(&map, options);
    progress_update(options->progress, "planning", 5, 8);
    find_functions(&map, plan);
    choose_probes(&map, plan, options->system_only);
    choose_windows(&map, plan);
    collect_moves(&map, plan);
    progress_update(options->progress, "planning", 6, 8);
    verify_plan(&map, plan);
    if (options->system_only)
        forget_functions(plan);
    code_map_free(&map);
    progress_finish(options->progress);
}

void plan_free(struct plan *plan)
{
    vector_free(&plan->functions);
    vector_free(&plan->fragments);
    vector_free(&plan->moves);
}

static bool is_in_code(const struct image *image, int64_t at, size_t size)
{
    if (at < 0 || !range_holds(image->code_span, image->code_span.start + at))
        return false;
    struct cursor bytes = image_at(image, image->code_span.start + at);
    return cursor_left(&bytes) >= size;
}

static bool door_is_possible(const struct plan *plan, const struct image *image,
                             const struct move *move)
{
    switch (move->door) {
    case DOOR_NEAR:
        return is_in_code(image, move->address, NEAR_JUMP_SIZE + !!move->detail);
    case DOOR_SHORT:
    case DOOR_OVERLAP:
        return is_in_code(image, move->address, SHORT_JUMP_SIZE) &&
               is_in_code(image, (int64_t)move->address + move->island, NEAR_JUMP_SIZE);
    case DOOR_CALL:
        return move->detail >= NEAR_JUMP_SIZE && move->detail <= INSN_MOST_BYTES &&
               is_in_code(image, move->address, move->detail);
    case DOOR_RETARGET:
        return move->length >= NEAR_JUMP_SIZE && move->target != NO_INDEX &&
               plan->moves.items[move->target].group == move->group;
    default:
        return move->door < DOOR_COUNT;
    }
}

static bool move_is_possible(const struct plan *plan, const struct image *image,
                             const struct move *move)
{
    unsigned shortest = insn_has_target(move->kind) ? SHORT_JUMP_SIZE : 1;
    bool needs_function = move->probes & ~(PROBES_OF_SYSTEM | PROBE_STARTED);
    return move->length >= shortest && move->length <= INSN_MOST_BYTES &&
           is_in_code(image, move->address, move->length) &&
           (!move->relative_at || move->relative_at + sizeof(int32_t) <= move->length) &&
           (move->function < plan->functions.count ||
            (move->function == NO_INDEX && !needs_function)) &&
           move->group < plan->totals.groups &&
           (!(move->probes & PROBE_EXIT_IF_TAKEN) || move->kind == INSN_BRANCH) &&
           (move->target == NO_INDEX || (move->target < plan->moves.count &&
                                         move_has_stub(&plan->moves.items[move->target]))) &&
           door_is_possible(plan, image, move);
}

bool plan_is_well_formed(const struct plan *plan, const struct image *image)
{
    if (plan->totals.groups > image->code_span.end - image->code_span.start)
        return false;
    vector_each (function, &plan->functions)
        if (function->reason >= REASON_COUNT ||
            !is_in_code(image, function->address, function->size))
            return false;
    uint64_t end = 0;
    vector_each (move, &plan->moves) {
        if (move->address < end || !move_is_possible(plan, image, move))
            return false;
        end = move->address + move->length;
    }
    return true;
}
