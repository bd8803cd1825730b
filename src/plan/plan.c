#include "plan/plan.h"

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
    [REASON_UNREACHED_CODE] = {STATUS_ENTRY_ONLY,
                               "an indirect jump leads to code that we can't follow"},
    [REASON_NO_ROOM_AT_ENTRY] = {STATUS_REFUSED, "no room for a jump at its entry"},
    [REASON_LOOP_AT_ENTRY] = {STATUS_REFUSED, "a loop back to its entry can't be told from a call"},
    [REASON_UNDECODABLE] = {STATUS_REFUSED, "it holds bytes that are no known instruction"},
    [REASON_MID_FRAME] = {STATUS_REFUSED,
                          "it is entered with more than a return address on the stack"},
    [REASON_FOREIGN] = {STATUS_REFUSED, "its bytes are rewritten, copied or read at run time"},
    [REASON_RUNTIME] = {STATUS_REFUSED, "its language's runtime moves and inspects the stack"},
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

const char *refusal_text(enum block_refusal refusal)
{
    static const char *const texts[REFUSAL_COUNT] = {
        [REFUSAL_NONE] = "",
        [REFUSAL_NOT_TRACED] = "it can't be patched at all",
        [REFUSAL_HIDDEN_TARGETS] = "an indirect jump leads to code that we can't follow",
        [REFUSAL_FIXED] = "it holds an instruction that can't be moved",
        [REFUSAL_SYSTEM] = "it switches stacks, or makes a system call that we must watch",
        [REFUSAL_NO_ROOM] = "no room for a jump where a call returns or a table leads",
        [REFUSAL_UNVERIFIED] = "moving it whole failed verification",
    };
    return texts[refusal];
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

/* As far into a function as a signature usually goes. */
#define LOOKED_AT_BYTES 64

static void forget_looks_at_entries(struct code_map *map)
{
    size_t kept = 0;
    vector_each (reference, &map->references) {
        const struct scope *scope =
            map_contains(map, reference->to) ? scope_at(map, reference->to - map->base) : NULL;
        bool is_look = scope && !scope->is_gap &&
                       (scope->partner == NO_INDEX ||
                        &map->scopes.items[scope->partner] != scope_at(map, reference->from)) &&
                       scope != scope_at(map, reference->from) &&
                       reference->to - map->base - scope->start < LOOKED_AT_BYTES &&
                       (reference->accesses || reference->to - map->base != scope->start);
        if (!is_look)
            map->references.items[kept++] = *reference;
    }
    map->references.count = kept;
}

static void survey(const struct image *image, const struct plan_options *options,
                   struct code_map *map, struct plan *plan)
{
    *plan = (struct plan){0};
    code_map_init(map, image);
    if (image->untraceable)
        vector_push(&map->landmarks.foreign, image->code_span);
    sweep(map, options->progress);
    check_sleds(map);
    if (options->is_for_hooks)
        forget_looks_at_entries(map);
    follow_flow(map, options);
    if (!options->is_for_hooks && !options->system_only)
        find_read_code(map);
    progress_update(options->progress, "planning", 5, 8);
    find_functions(map, plan);
}

void plan_find_blocks(const struct image *image, const struct plan_options *options,
                      struct plan *plan)
{
    struct code_map map;
    survey(image, options, &map, plan);
    for (uint32_t function = 0; function < plan->functions.count; function++)
        find_blocks(&map, plan, function);
    code_map_free(&map);
    progress_finish(options->progress);
}

static void make_once(const struct image *image, const struct plan_options *options,
                      struct plan *plan)
{
    struct code_map map;
    survey(image, options, &map, plan);
    plan->totals.omits_exits = options->omits_exits;
    for (uint32_t i = 0; i < MIN(options->wants_blocks_count, plan->functions.count); i++)
        if (options->wants_blocks[i])
            find_blocks(&map, plan, i);
    choose_probes(&map, plan, options->system_only);
    find_brief_functions(&map, plan);
    choose_windows(&map, plan, options->widens_entries);
    collect_moves(&map, plan);
    if (!options->system_only) {
        find_dead_flags(&map, plan);
        find_ties(&map, plan);
    }
    progress_update(options->progress, "planning", 6, 8);
    verify_plan(&map, plan);
    settle_blocks(&map, plan, options);
    if (options->system_only)
        forget_functions(plan);
    code_map_free(&map);
    progress_finish(options->progress);
}

void plan_make(const struct image *image, const struct plan_options *options, struct plan *plan)
{
    make_once(image, options, plan);
    size_t count = MIN(options->wants_blocks_count, plan->functions.count);
    if (!count || !plan->totals.failed_verifications)
        return;
    /* Those functions may still be traced as ordinary calls. */
    auto_free bool *wanted = allocate(count, sizeof *wanted);
    for (size_t i = 0; i < count; i++)
        wanted[i] =
            options->wants_blocks[i] && plan->functions.items[i].reason != REASON_UNVERIFIED;
    struct plan_options fewer = *options;
    fewer.wants_blocks = wanted;
    plan_free(plan);
    make_once(image, &fewer, plan);
    for (size_t i = 0; i < count; i++)
        if (options->wants_blocks[i] && !wanted[i])
            plan->functions.items[i].block_refusal = REFUSAL_UNVERIFIED;
}

void plan_free(struct plan *plan)
{
    vector_free(&plan->functions);
    vector_free(&plan->fragments);
    vector_free(&plan->moves);
    vector_free(&plan->blocks);
    vector_free(&plan->ties);
}

const struct plan_block *plan_blocks_of(const struct plan *plan, uint32_t function, size_t *count)
{
    size_t first = vector_lower_bound(&plan->blocks, function, function);
    *count = vector_lower_bound(&plan->blocks, function, (uint64_t)function + 1) - first;
    return *count ? plan->blocks.items + first : NULL;
}

struct move *plan_move_at(const struct plan *plan, uint32_t address)
{
    size_t index = vector_lower_bound(&plan->moves, address, address);
    return index < plan->moves.count && plan->moves.items[index].address == address
               ? &plan->moves.items[index]
               : NULL;
}
