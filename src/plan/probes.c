/* Decides which instructions need a probe. An exit probe says only that the frame on top of the
 * stack ends, and the recorder ignores one that matches no frame, so a doubtful exit gets one too.
 */
#include "base/sort.h"
#include "isa/sleds.h"
#include "isa/system_calls.h"
#include "plan/code_map.h"

/* Code that changes stacks restores some registers and goes. */
#define STACK_CHANGE_MOST_INSTRUCTIONS 128
/* Functions are aligned to a cache line at most. */
#define FILLER_MOST_BYTES 64
/* A switch on a byte. Only so much of a table is read for each jump that uses it. */
#define TABLE_MOST_CASES 256
/* The check at an indirect jump lists every part of its function. Compilers make two. */
#define CHECK_MOST_REGIONS 64

/* What holds for a function as a whole. */
struct survey {
    bool has_labels; /* an indirect jump can lead into it */
    bool is_opaque;  /* and we can't tell where */
    bool table_leads_to_entry;
    uint32_t regions;
    bool jumps_indirectly, jumps_by_sum, has_unreached_code, is_irregular;
};

struct chooser {
    struct code_map *map;
    struct plan *plan;
    struct survey *surveys; /* by function, then one for all code that belongs to none */
    bool system_only;
};

static struct survey *survey_of(const struct chooser *chooser, const struct region *region)
{
    return &chooser->surveys[MIN(region->function, chooser->plan->functions.count)];
}

static enum jump_style jump_style_at(const struct code_map *map, uint32_t at)
{
    struct insn_bytes run[RUN_MOST];
    return idiom_jump_style(run, run_before(map, at, run));
}

/* The table of whole addresses that an indirect jump names, as only code at a fixed address can. */
static struct cursor address_table_of(const struct code_map *map, uint32_t jump)
{
    struct insn_bytes bytes = insn_at(map, jump);
    struct insn insn;
    if (!map->image->fixed_address || !insn_decode(bytes.bytes, bytes.length, 0, &insn) ||
        !insn.constants[0])
        return cursor_over(NULL, 0);
    return image_at(map->image, insn.constants[0]);
}

/* Whether a jump's table holds both a label of the region and its start. */
static bool table_leads_to_start(const struct code_map *map, const struct region *region,
                                 uint32_t jump)
{
    struct cursor table = address_table_of(map, jump);
    bool to_start = false, to_label = false;
    for (unsigned i = 0; i < TABLE_MOST_CASES; i++) {
        uint64_t to = cursor_unsigned(&table, sizeof to) - map->base;
        if (to < region->start || to >= region->end)
            break;
        to_start |= to <= entry_probe_place(map, region->start);
        to_label |= to > entry_probe_place(map, region->start);
    }
    return to_start && to_label;
}

static void survey_region(const struct chooser *chooser, const struct region *region)
{
    const struct code_map *map = chooser->map;
    const struct scope *scope = &map->scopes.items[region->scope];
    struct survey *survey = survey_of(chooser, region);
    uint32_t entry = region->function == NO_INDEX
                         ? NO_INDEX
                         : chooser->plan->functions.items[region->function].address;
    survey->regions++;
    survey->has_unreached_code |= region->has_unreached_code;
    survey->is_irregular |= scope->irregular && !scope->is_gap;
    if (!scope->tables_read)
        return;
    for (uint32_t at = region->start; (at = next_live(map, at, region->end)) < region->end; at++) {
        survey->has_labels |= at != entry && has(map, at, ESCAPES | IN_TABLE);
        if (kind_at(map, at) == INSN_JUMP_INDIRECT) {
            survey->jumps_indirectly = true;
            survey->jumps_by_sum |= jump_style_at(map, at) == JUMP_BY_SUM;
            survey->table_leads_to_entry |=
                region->start == entry && table_leads_to_start(map, region, at);
        }
    }
}

static bool has_table(const struct code_map *map, const struct region *region)
{
    return next_with(map, region->start, region->end, IN_TABLE) < region->end;
}

static bool has_escaping_label(const struct code_map *map, const struct region *region)
{
    return next_with(map, region->start + 1, region->end, ESCAPES) < region->end;
}

/* Where an indirect jump may lead to places that we haven't found, it may lead anywhere. */
static void pin_if_opaque(const struct chooser *chooser, struct region *region)
{
    struct code_map *map = chooser->map;
    struct survey *survey = survey_of(chooser, region);
    if (!survey->jumps_indirectly)
        return;
    bool in_gap = map->scopes.items[region->scope].is_gap;
    bool may_hide_cases = survey->has_unreached_code &&
                          (!in_gap || survey->jumps_by_sum || has_escaping_label(map, region));
    if (!may_hide_cases && !survey->is_irregular &&
        !(survey->jumps_by_sum && !has_table(map, region) && has_escaping_label(map, region)))
        return;
    region->is_opaque = survey->is_opaque = survey->has_labels = true;
    for (uint32_t at = region->start; at < region->end; at++)
        map->flags[at] = (map->flags[at] | PINNED) & ~FREE;
}

static void want(const struct chooser *chooser, uint32_t at, unsigned probes)
{
    if (chooser->plan->totals.omits_exits)
        probes &= ~(PROBES_OF_EXIT | PROBES_OF_PAYLOAD);
    if (probes)
        vector_push(&chooser->map->wanted, (struct wanted_probe){.address = at, .probes = probes});
}

static bool jumps_through_own_table(const struct code_map *map, const struct region *region,
                                    uint32_t at)
{
    if (jump_style_at(map, at) == JUMP_BY_TABLE)
        return true;
    struct cursor table = address_table_of(map, at);
    uint64_t first = cursor_unsigned(&table, sizeof first) - map->base;
    return first > region->start && first < region->end;
}

static unsigned exit_of_indirect_jump(const struct chooser *chooser, const struct region *region,
                                      uint32_t at)
{
    const struct code_map *map = chooser->map;
    if (!survey_of(chooser, region)->has_labels)
        return PROBE_EXIT;
    const struct unwind_entry *unwind = map->scopes.items[region->scope].unwind;
    if (jumps_through_own_table(map, region, at) ||
        (unwind && unwind_is_mid_frame(map->image, unwind, map->base + at)))
        return 0;
    if (survey_of(chooser, region)->regions <= CHECK_MOST_REGIONS)
        return PROBE_EXIT_IF_OUTSIDE;
    chooser->plan->functions.items[region->function].reason = REASON_UNREACHED_CODE;
    return 0;
}

static unsigned exit_at(const struct chooser *chooser, const struct region *region, uint32_t at)
{
    const struct code_map *map = chooser->map;
    enum insn_kind kind = kind_at(map, at);
    if (kind == INSN_RETURN)
        return PROBE_EXIT;
    if (kind == INSN_JUMP_INDIRECT)
        return exit_of_indirect_jump(chooser, region, at);
    if (kind != INSN_JUMP && kind != INSN_BRANCH)
        return 0;
    uint32_t to = target_at(map, at);
    if ((to >= region->start && to < region->end) ||
        (to != NO_INDEX && function_at(map, to) == region->function))
        return 0;
    return kind == INSN_JUMP ? PROBE_EXIT : PROBE_EXIT_IF_TAKEN;
}

/* The sled before a tail jump takes its probe. One before a conditional jump can't. */
static uint32_t exit_probe_place(const struct code_map *map, uint32_t at, unsigned probes)
{
    uint32_t before = at - sled_size(SLED_TAIL);
    const struct sled *sled = probes == PROBE_EXIT ? sled_at(map, before) : NULL;
    if (!sled || sled->kind != SLED_TAIL || !has(map, before, LIVE) || has(map, at, PINNED))
        return at;
    for (const struct edge *edge = NULL; (edge = edge_next(map, at, edge));)
        if (edge->from != before)
            return at;
    return before;
}

static void want_payloads(const struct chooser *chooser, const struct region *region,
                          const struct plan_function *function)
{
    const struct code_map *map = chooser->map;
    const sled_list *sleds = &map->landmarks.sleds;
    for (size_t i = vector_lower_bound(sleds, address, map->base + region->start);
         i < sleds->count && sleds->items[i].address < map->base + region->end; i++) {
        uint32_t at = sleds->items[i].address - map->base;
        enum sled_kind kind = sleds->items[i].kind;
        if (kind == SLED_ENTRY_WITH_ARGUMENT && at == entry_probe_place(map, function->address))
            want(chooser, at, PROBE_ARGUMENT);
        if ((kind == SLED_EVENT || kind == SLED_TYPED_EVENT) && has(map, at, LIVE))
            want(chooser, at, PROBE_EVENT);
    }
}

static bool needs_syscall_probe(const struct code_map *map, const struct region *region,
                                uint32_t at)
{
    struct insn_bytes run[RUN_MOST];
    int64_t number = idiom_syscall_number(run, run_before(map, at, run));
    if (syscall_returns_from_signal(number))
        return map->scopes.items[region->scope].unwind;
    return number < 0 || syscall_is_watched(number);
}

/* The set of ways in which a region treats the stack pointer. */
static unsigned stack_uses(const struct code_map *map, const struct region *region)
{
    unsigned uses = 0;
    for (uint32_t at = region->start; (at = next_live(map, at, region->end)) < region->end; at++)
        uses |= 1U << idiom_stack_use(insn_at(map, at));
    return uses;
}

/* The returns and indirect jumps that follow a load of the stack pointer with that pointer. */
static void find_departures(struct code_map *map, const struct region *region, uint32_t load,
                            offset_list *departures)
{
    auto_vector offset_list seen = {0};
    vector_push(&seen, load + length_at(map, load));
    /* glibc's setcontext ends its unwind entry before it returns, and runs on into another. */
    uint32_t end = region->end;
    for (size_t i = 0; i < seen.count && i < STACK_CHANGE_MOST_INSTRUCTIONS; i++) {
        uint32_t at = seen.items[i];
        if (at < region->start || at >= end || !has(map, at, LIVE) || has(map, at, VISITED))
            continue;
        map->flags[at] |= VISITED;
        enum insn_kind kind = kind_at(map, at);
        if (insn_is_call(kind) || kind == INSN_LOADS_STACK ||
            idiom_stack_use(insn_at(map, at)) == STACK_RESTORED)
            continue;
        if (kind == INSN_RETURN || kind == INSN_JUMP_INDIRECT)
            vector_push(departures, at);
        if (insn_has_target(kind))
            vector_push(&seen, target_at(map, at));
        if (!insn_falls_through(kind))
            continue;
        vector_push(&seen, at + length_at(map, at));
        if (at + length_at(map, at) == region->end && kind != INSN_NOP &&
            region < vector_last(&map->regions) && region[1].start == end)
            end = region[1].end;
    }
    vector_each (at, &seen)
        if (*at != NO_INDEX)
            map->flags[*at] &= ~VISITED;
}

/* longjmp, unwinders and fibers all load the stack pointer and go. One that saved the old
 * pointer means to come back. */
static void want_stack_change(const struct chooser *chooser, const struct region *region,
                              uint32_t load, unsigned *uses)
{
    struct code_map *map = chooser->map;
    auto_vector offset_list departures = {0};
    find_departures(map, region, load, &departures);
    if (departures.count && !*uses)
        *uses = stack_uses(map, region);
    vector_each (at, &departures) {
        bool returns = kind_at(map, *at) == INSN_RETURN;
        /* So the loader goes on to an import that it has bound, and a tail call may wait for that.
         */
        if (!returns && *uses & 1U << STACK_ALIGNED && region->function == NO_INDEX)
            want(chooser, *at, PROBE_UNWIND);
        /* Undoing an alignment, or ending an array's scope before a switch, stays in the frame. */
        if (returns ? *uses & 1U << STACK_ALIGNED : survey_of(chooser, region)->has_labels)
            continue;
        bool swaps = (*uses & 1U << STACK_STORED) || (returns && (*uses & 1U << STACK_COPIED));
        want(chooser, load, PROBE_LEAVE_STACK);
        want(chooser, *at, swaps ? PROBE_SWAP : PROBE_UNWIND);
    }
}

/* The instruction that runs on into another function, or NO_INDEX. A call or system call that only
 * filler follows is one that never returns. */
static uint32_t last_before_next_function(const struct code_map *map, const struct region *region)
{
    uint32_t last = predecessor(map, region->end), before = last;
    if (last == NO_INDEX || last < region->start || !has(map, region->end, LIVE) ||
        function_at(map, region->end) == region->function)
        return NO_INDEX;
    while (before != NO_INDEX && kind_at(map, before) == INSN_NOP &&
           !has(map, before, TARGET | ENTRY) && last - before < FILLER_MOST_BYTES)
        before = predecessor(map, before);
    enum insn_kind kind = before == NO_INDEX ? INSN_NOP : kind_at(map, before);
    return insn_is_call(kind) || kind == INSN_BREAKPOINT || kind == INSN_SYSCALL ? NO_INDEX : last;
}

/* The function that is traced in this region, or NULL. */
static struct plan_function *traced_in(const struct chooser *chooser, const struct region *region)
{
    if (chooser->system_only || region->function == NO_INDEX)
        return NULL;
    struct plan_function *function = &chooser->plan->functions.items[region->function];
    return reason_status(function->reason) == STATUS_REFUSED ? NULL : function;
}

static void choose_in_region(const struct chooser *chooser, const struct region *region)
{
    struct code_map *map = chooser->map;
    struct plan_function *function = traced_in(chooser, region);
    if (function) {
        const struct survey *survey = survey_of(chooser, region);
        uint32_t place = entry_probe_place(map, region->start);
        if (function->address == region->start && place < region->end)
            want(chooser, place, PROBE_ENTER);
        want_payloads(chooser, region, function);
        uint32_t last = last_before_next_function(map, region);
        if (last != NO_INDEX)
            want(chooser, last, PROBE_EXIT_IF_PASSED);
        if (survey->is_opaque && survey->has_unreached_code)
            function->reason = REASON_UNREACHED_CODE;
        if (function->address == region->start && place >= region->end)
            function->reason = REASON_NO_ROOM_AT_ENTRY;
        if (function->address == region->start && survey->jumps_indirectly &&
            (has(map, region->start, IN_TABLE) || has(map, place, IN_TABLE) ||
             survey->table_leads_to_entry))
            function->reason = REASON_LOOP_AT_ENTRY;
    }
    unsigned uses = 0;
    size_t block_count; /* a tail jump is in a block of its own, which must come before the exit */
    plan_blocks_of(chooser->plan, region->function, &block_count);
    for (uint32_t at = region->start; (at = next_unusual(map, at, region->end)) < region->end;
         at++) {
        enum insn_kind kind = kind_at(map, at);
        if (!has(map, at, LIVE) || has(map, at, FOREIGN))
            continue;
        unsigned exits = function ? exit_at(chooser, region, at) : 0;
        want(chooser, block_count ? at : exit_probe_place(map, at, exits), exits);
        if (kind == INSN_SYSCALL && needs_syscall_probe(map, region, at))
            want(chooser, at, PROBE_SYSCALL);
        if (kind == INSN_LOADS_STACK && function)
            function->loads_stack = true;
        if (kind == INSN_LOADS_STACK)
            want_stack_change(chooser, region, at, &uses);
        if (kind == INSN_TAKES_THREAD_REGISTER)
            chooser->plan->totals.takes_thread_register = true;
    }
}

static void merge_by_address(struct code_map *map)
{
    vector_sort_by(&map->wanted, address);
    size_t count = 0;
    vector_each (wanted, &map->wanted) {
        if (!count || map->wanted.items[count - 1].address != wanted->address)
            map->wanted.items[count++] = *wanted;
        uint16_t *probes = &map->wanted.items[count - 1].probes;
        *probes |= wanted->probes;
        /* The stack change itself ends whatever frames it leaves behind. */
        if (*probes & (PROBE_SWAP | PROBE_UNWIND))
            *probes &= ~(PROBE_EXIT | PROBE_EXIT_IF_OUTSIDE);
    }
    map->wanted.count = count;
}

void choose_probes(struct code_map *map, struct plan *plan, bool system_only)
{
    auto_free struct survey *surveys = allocate(plan->functions.count + 1, sizeof *surveys);
    struct chooser chooser = {map, plan, surveys, system_only};
    vector_each (region, &map->regions)
        survey_region(&chooser, region);
    vector_each (region, &map->regions)
        if (region->function != NO_INDEX)
            pin_if_opaque(&chooser, region);
    vector_each (region, &map->regions)
        choose_in_region(&chooser, region);
    uint32_t entry = map->image->entry - map->base;
    if (map->image->entry && map_contains(map, map->image->entry) && has(map, entry, LIVE) &&
        region_at(map, entry_probe_place(map, entry)))
        want(&chooser, entry_probe_place(map, entry), PROBE_STARTED);
    merge_by_address(map);
    plan->totals.has_narrow_events =
        map->landmarks.sleds.count && sleds_have_narrow_events(map->image);
}
