/* Finds where a probe may change the arithmetic flags, which makes it several times cheaper.
 *
 * Inside a function that takes proof. At an entry or an exit the calling convention allows it, and
 * is trusted unless the module shows otherwise: assembly may pass flags to a function, or back. */
#include "plan/code_map.h"

/* Each finds the functions through which the last one's results pass. */
#define MOST_ROUNDS 8

/* Compiled code replaces the flags within a few instructions. */
#define FLAGS_MOST_INSTRUCTIONS 48
#define FLAGS_MOST_BRANCHES 4

static bool is_import(const struct code_map *map, uint32_t at)
{
    struct insn_bytes insn = insn_at(map, at);
    vector_each (thunks, &map->landmarks.thunks)
        if (range_contains(*thunks, insn_target(insn.bytes, insn.length, map->base + at)))
            return true;
    return false;
}

/* Only the loader's thunks, which replace the flags, are taken on trust. */
bool ignores_flags(const struct code_map *map, uint32_t at)
{
    uint32_t pending[FLAGS_MOST_BRANCHES];
    size_t pending_count = 0;
    for (unsigned seen = 0; seen < FLAGS_MOST_INSTRUCTIONS; seen++) {
        if (at == NO_INDEX || !has(map, at, LIVE) || has(map, at, FOREIGN))
            return false;
        enum insn_kind kind = kind_at(map, at);
        enum flag_use use = idiom_flag_use(insn_at(map, at));
        bool follows_target = kind == INSN_JUMP || kind == INSN_CALL;
        if (use == FLAGS_READ || kind == INSN_CALL_INDIRECT)
            return false;
        if (use == FLAGS_REPLACED || (follows_target && is_import(map, at))) {
            if (!pending_count)
                return true;
            at = pending[--pending_count];
        } else if (follows_target) {
            at = target_at(map, at);
        } else if (!insn_falls_through(kind) || pending_count == FLAGS_MOST_BRANCHES) {
            return false;
        } else {
            if (insn_has_target(kind))
                pending[pending_count++] = target_at(map, at);
            at += length_at(map, at);
        }
    }
    return false;
}

struct passing {
    bool returns_flags; /* some caller reads them */
    bool has_labels;    /* to which an indirect jump may lead */
    bool labels_take_flags;
};

struct survey {
    const struct code_map *map;
    const struct plan *plan;
    struct passing *passings; /* by function, then one for all code that belongs to none */
    bool all_return_flags;
    bool pointers_take_flags; /* a function whose address is taken does */
    bool has_news;
};

struct path {
    uint32_t at;
    uint16_t flags; /* that are still as they were */
};

static struct passing *passing_at(const struct survey *survey, uint32_t at)
{
    return &survey->passings[MIN(function_at(survey->map, at), survey->plan->functions.count)];
}

/* Whether flags are wanted where a return, or an indirect call or jump, leads. */
static bool hands_on_flags(const struct survey *survey, uint32_t at)
{
    enum insn_kind kind = kind_at(survey->map, at);
    const struct passing *passing = passing_at(survey, at);
    return survey->all_return_flags || (kind != INSN_RETURN && survey->pointers_take_flags) ||
           (kind != INSN_CALL_INDIRECT && passing->returns_flags) ||
           (kind == INSN_JUMP_INDIRECT && passing->labels_take_flags);
}

static bool reads_flags(const struct survey *survey, uint32_t start)
{
    const struct code_map *map = survey->map;
    struct path paths[FLAGS_MOST_INSTRUCTIONS + 1];
    paths[0] = (struct path){start, all_arithmetic_flags};
    size_t count = 1;
    for (size_t seen = 0; count && seen < FLAGS_MOST_INSTRUCTIONS; seen++) {
        struct path path = paths[--count];
        if (path.at >= map->size || !has(map, path.at, LIVE))
            continue;
        enum insn_kind kind = kind_at(map, path.at);
        bool is_indirect =
            kind == INSN_RETURN || kind == INSN_JUMP_INDIRECT || kind == INSN_CALL_INDIRECT;
        if (is_indirect && hands_on_flags(survey, path.at))
            return true;
        if (is_indirect || kind == INSN_BREAKPOINT || kind == INSN_STOP)
            continue;
        if (kind != INSN_JUMP && kind != INSN_CALL && kind != INSN_NOP) {
            struct flag_effect effect = idiom_flag_effect(insn_at(map, path.at));
            if (effect.read & path.flags)
                return true;
            path.flags &= ~effect.written;
        }
        if (path.flags && insn_has_target(kind))
            paths[count++] = (struct path){target_at(map, path.at), path.flags};
        if (path.flags && insn_falls_through(kind) && kind != INSN_CALL)
            paths[count++] = (struct path){path.at + length_at(map, path.at), path.flags};
    }
    return false;
}

static void learn(struct survey *survey, bool *fact)
{
    survey->has_news |= !*fact;
    *fact = true;
}

static void mark_returning(struct survey *survey, uint32_t at)
{
    if (at < survey->map->size && function_at(survey->map, at) != NO_INDEX)
        learn(survey, &passing_at(survey, at)->returns_flags);
}

static void survey_labels(struct survey *survey, const struct region *region)
{
    const struct code_map *map = survey->map;
    struct passing *passing = passing_at(survey, region->start);
    for (uint32_t at = region->start;
         (at = next_with(map, at, region->end, ESCAPES | IN_TABLE)) < region->end; at++) {
        bool is_entry = region->function != NO_INDEX &&
                        at == survey->plan->functions.items[region->function].address;
        passing->has_labels |= !is_entry;
        if (reads_flags(survey, at))
            learn(survey, is_entry ? &survey->pointers_take_flags : &passing->labels_take_flags);
    }
}

/* Whether the function has no way out but its calls. */
static bool seems_endless(const struct code_map *map, uint32_t entry)
{
    const struct region *region = entry < map->size ? region_at(map, entry) : NULL;
    for (uint32_t at = entry; region && (at = next_unusual(map, at, region->end)) < region->end;
         at++) {
        enum insn_kind kind = has(map, at, LIVE) ? kind_at(map, at) : INSN_PLAIN;
        if (kind == INSN_RETURN || kind == INSN_JUMP_INDIRECT ||
            (kind != INSN_CALL && insn_has_target(kind) &&
             target_at(map, at) - region->start >= region->end - region->start))
            return false;
    }
    return true;
}

static void survey_call(struct survey *survey, uint32_t at)
{
    const struct code_map *map = survey->map;
    uint32_t next = at + length_at(map, at);
    if (!reads_flags(survey, next))
        return;
    if (kind_at(map, at) == INSN_CALL_INDIRECT)
        survey->all_return_flags = true;
    else if (!seems_endless(map, target_at(map, at)))
        mark_returning(survey, target_at(map, at));
}

static void survey_region(struct survey *survey, const struct region *region)
{
    const struct code_map *map = survey->map;
    const struct passing *passing = passing_at(survey, region->start);
    survey_labels(survey, region);
    for (uint32_t at = region->start; (at = next_unusual(map, at, region->end)) < region->end;
         at++) {
        enum insn_kind kind = has(map, at, LIVE) ? kind_at(map, at) : INSN_PLAIN;
        if (insn_is_call(kind))
            survey_call(survey, at);
        else if (passing->returns_flags && insn_has_target(kind))
            mark_returning(survey, target_at(map, at));
        else if (passing->returns_flags && kind == INSN_JUMP_INDIRECT && !passing->has_labels)
            survey->all_return_flags = true;
    }
    if (passing->returns_flags && region->end < map->size &&
        predecessor(map, region->end) != NO_INDEX)
        mark_returning(survey, region->end);
}

static bool exit_ignores_flags(const struct survey *survey, const struct move *move,
                               const struct unwind_entry *unwind)
{
    const struct code_map *map = survey->map;
    uint32_t next = move->address + move->length;
    if (move->probes & PROBE_EXIT_IF_PASSED && reads_flags(survey, next))
        return false;
    if (insn_has_target(move->kind))
        return !reads_flags(survey, target_at(map, move->address));
    if (move->kind != INSN_RETURN && move->kind != INSN_JUMP_INDIRECT)
        return true;
    /* A return from the middle of a frame is a jump. */
    return !hands_on_flags(survey, move->address) &&
           !(move->kind == INSN_RETURN &&
             unwind_is_mid_frame(map->image, unwind, map->base + move->address));
}

void find_dead_flags(const struct code_map *map, struct plan *plan)
{
    auto_free struct passing *passings = allocate(plan->functions.count + 1, sizeof *passings);
    struct survey survey = {map, plan, passings, .has_news = true};
    for (unsigned round = 0; survey.has_news && !survey.all_return_flags; round++) {
        survey.has_news = false;
        survey.all_return_flags = round == MOST_ROUNDS;
        vector_each (region, &map->regions)
            survey_region(&survey, region);
    }
    /* What has no unwind entry may well be assembly. */
    vector_each (move, &plan->moves)
        if (move->probes & PROBE_ENTER)
            move->ignores_flags = scope_at(map, move->address)->unwind
                                      ? !reads_flags(&survey, move->address)
                                      : ignores_flags(map, move->address);
    vector_each (move, &plan->moves) {
        const struct unwind_entry *unwind =
            move->probes & PROBES_OF_EXIT ? scope_at(map, move->address)->unwind : NULL;
        move->exit_ignores_flags = unwind && exit_ignores_flags(&survey, move, unwind);
    }
}
