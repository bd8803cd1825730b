/* Finds the instructions that can run, and every address at which execution may arrive unseen.
 *
 * The two questions err in opposite directions. Bytes are code only on proof, since patching data
 * would change the program. An address is pinned on mere suspicion, since that only costs room. */
#include "base/map.h"
#include "base/sort.h"
#include "plan/code_map.h"

/* How far to read in search of a proof that bytes are code. */
#define PROOF_MOST_BYTES 4096
/* A wider access to code is to a constant, whose neighbours are no code either. */
#define ACCESS_BYTES 8
/* Each round needs a function that only the last round's finds call; real code takes three. */
#define MOST_ROUNDS 16
/* Of two calls that agree, both could be bytes of one regular table. */
#define AGREEING_CALLS 3
/* A table is read once for each instruction that names it. This keeps that linear in the file's
 * size, and is far more than real code needs. */
#define ENTRIES_PER_BYTE 16
/* Code is aligned to 16 bytes; a longer gap may be a section of data. */
#define SECTION_MOST_PADDING 15

struct flow {
    struct code_map *map;
    offset_list pending;
    offset_list escaped;        /* every offset flagged ESCAPES, sorted */
    struct map callers;         /* by target, how many calls the sweep found in the gaps */
    reference_list data_starts; /* where one table may end, by `to` */
    uint64_t entries_left;      /* of all tables */
};

/* Some linkers put read-only data in the code's segment. Marks far out in that would only take
 * memory. */
static void mark_if_near_code(struct code_map *map, uint64_t at, unsigned flags)
{
    const uint64_t near = 4096, address = map->base + at;
    if (at <= map->size && map->landmarks.code.count &&
        address + near > map->landmarks.code.items[0].start &&
        address < vector_last(&map->landmarks.code)->end + near)
        map->flags[at] |= flags;
}

static void reach(struct flow *flow, uint32_t at, unsigned flags)
{
    flow->map->flags[at] |= flags;
    if (!has(flow->map, at, LIVE))
        vector_push(&flow->pending, at);
}

static void follow_edge(struct flow *flow, const struct scope *scope, uint32_t from)
{
    struct code_map *map = flow->map;
    uint32_t to = target_at(map, from);
    if (to == NO_INDEX)
        return;
    enum insn_kind kind = kind_at(map, from);
    unsigned flags = TARGET;
    if (kind == INSN_CALL)
        flags |= CALLED | PINNED;
    if (kind == INSN_FIXED_BRANCH)
        flags |= PINNED;

    bool leaves = to < scope->start || to >= scope->end;
    if (leaves || (kind == INSN_CALL && scope->is_gap)) {
        const struct scope *other = scope_at(map, to);
        if (!other)
            return;
        bool only_reads_pc = to == from + length_at(map, from);
        if (other->is_gap && kind != INSN_BRANCH && !only_reads_pc &&
            (kind == INSN_CALL || !has(map, to, LIVE)))
            flags |= ENTRY | PINNED;
    }
    edge_add(map, from, to);
    reach(flow, to, flags);
}

static void mark_live(struct code_map *map, uint32_t at)
{
    unsigned length = length_at(map, at), flags = COVERED;
    for (unsigned i = 0; i < length; i++)
        if (has(map, at + i, COVERED))
            flags |= FROZEN; /* two instructions share bytes, as when a jump skips a prefix */
    for (unsigned i = 0; i < length; i++)
        map->flags[at + i] |= flags;
    map->flags[at] |= LIVE;
    if (flags & FROZEN)
        map->flags[at + length] |= PINNED;
}

static bool decode_off_sweep(struct flow *flow, struct scope *scope, uint32_t at)
{
    struct code_map *map = flow->map;
    struct insn insn;
    scope->irregular = true;
    if (!map_decode(map, &map->memo, at, scope->end, &insn)) {
        vector_push(&map->undecodable, at);
        return false;
    }
    if (insn.relative_at && map_contains(map, insn.target))
        map->flags[insn.target - map->base] |= PINNED | ESCAPES;
    return true;
}

static void follow_from(struct flow *flow, struct scope *scope, uint32_t at)
{
    struct code_map *map = flow->map;
    while (!has(map, at, LIVE) && (map->shapes[at] || decode_off_sweep(flow, scope, at))) {
        enum insn_kind kind = kind_at(map, at);
        uint32_t next = at + length_at(map, at);
        mark_live(map, at);
        if (insn_has_target(kind))
            follow_edge(flow, scope, at);
        scope->jumps_indirectly |= kind == INSN_JUMP_INDIRECT;
        if (!insn_falls_through(kind))
            return;
        if (insn_is_call(kind)) {
            map->flags[next] |= PINNED;
            /* With split stacks, __morestack goes on one byte past its return address. */
            if (kind_at(map, next) == INSN_RETURN && next + 1 < scope->end)
                map->flags[next + 1] |= PINNED;
        }
        if (next >= scope->end) {
            /* After a last call, or its filler, nothing runs. After anything else, something does.
             */
            if (!insn_is_call(kind) && kind != INSN_NOP && kind != INSN_BREAKPOINT &&
                next < map->size)
                reach(flow, next, 0);
            return;
        }
        at = next;
    }
}

static bool drain(struct flow *flow)
{
    bool any = flow->pending.count;
    struct scope *scope = NULL;
    while (flow->pending.count) {
        uint32_t at = vector_pop(&flow->pending);
        if (!scope || at < scope->start || at >= scope->end)
            scope = scope_at(flow->map, at);
        if (scope)
            follow_from(flow, scope, at);
    }
    return any;
}

static const struct scope *partner_of(const struct code_map *map, const struct scope *scope)
{
    return scope->partner == NO_INDEX ? scope : &map->scopes.items[scope->partner];
}

static bool in_family(const struct code_map *map, const struct scope *scope, uint64_t at)
{
    const struct scope *partner = partner_of(map, scope);
    return (at >= scope->start && at < scope->end) || (at >= partner->start && at < partner->end);
}

/* Some linkers put read-only data in the code's segment, and so in the map. */
static bool is_in_code(const struct code_map *map, uint64_t address)
{
    return map_contains(map, address) && scope_at(map, address - map->base);
}

/* Whether the data is a jump table of another function, and no mere address inside this one's. */
static bool is_table_of_another(const struct code_map *map, const struct scope *scope,
                                const struct reference *data)
{
    struct cursor entries = image_at(map->image, data->to);
    uint64_t first = data->to + cursor_signed(&entries, sizeof(int32_t)) - map->base;
    const struct scope *owner = scope_at(map, data->from);
    return !in_family(map, scope, first) && first >= owner->start && first < owner->end &&
           map->shapes[first];
}

/* Reads what may be a table of 32-bit offsets from `origin`. Its length is unknown, so it goes on
 * for as long as its entries make sense. */
static void read_table(struct flow *flow, struct scope *scope, uint64_t table, uint64_t origin)
{
    struct code_map *map = flow->map;
    size_t index = vector_lower_bound(&flow->data_starts, to, table + 1);
    const struct reference *next =
        index < flow->data_starts.count ? &flow->data_starts.items[index] : NULL;
    uint64_t end = next ? next->to : UINT64_MAX;
    struct cursor entries = image_at(map->image, table);
    for (uint64_t place = table; cursor_left(&entries) >= sizeof(int32_t);
         place += sizeof(int32_t)) {
        if (next && place == end && is_table_of_another(map, scope, next))
            return;
        if (!flow->entries_left) {
            scope->irregular = true;
            return;
        }
        flow->entries_left--;
        uint64_t at = origin + cursor_signed(&entries, sizeof(int32_t)) - map->base;
        if (at > map->size || at + map->base == table)
            return;
        /* What follows may be another table, and must not seem to loop to the entry. */
        if (place >= end && at <= entry_probe_place(map, scope->start) && at >= scope->start)
            return;
        if (in_family(map, scope, at) && map->shapes[at])
            reach(flow, at, PINNED | IN_TABLE);
        else if (place < end)
            mark_if_near_code(map, at,
                              PINNED); /* such as a case that can't occur, aimed at the end */
        else
            return;
    }
}

/* Reads what may be a table of whole addresses. They are pinned as pointers already; this tells
 * that one which starts a cold part is a case, and no function. */
static void read_address_table(struct flow *flow, const struct scope *scope, uint64_t table)
{
    struct code_map *map = flow->map;
    if (scope->partner == NO_INDEX || scope->partner > scope - map->scopes.items)
        return;
    bool has_case = false, has_cold_start = false;
    uint32_t cold_start = partner_of(map, scope)->start;
    struct cursor entries = image_at(map->image, table);
    for (uint64_t at;
         in_family(map, scope, at = cursor_unsigned(&entries, sizeof at) - map->base) &&
         !entries.failed;) {
        has_case |= at > scope->start;
        has_cold_start |= at == cold_start;
    }
    if (has_case && has_cold_start)
        map->flags[cold_start] |= IN_TABLE;
}

static size_t first_escaped(const struct flow *flow, uint32_t at)
{
    const VECTOR(struct { uint32_t at; }) *escaped = (const void *)&flow->escaped;
    return vector_lower_bound(escaped, at, at);
}

/* Labels whose address an instruction takes can be the origin of a table of label differences. */
#define MOST_ORIGINS 8

static void read_tables(struct flow *flow, struct scope *scope)
{
    struct code_map *map = flow->map;
    size_t first = vector_lower_bound(&map->references, from, scope->start);
    size_t end = vector_lower_bound(&map->references, from, scope->end);
    uint64_t origins[MOST_ORIGINS];
    size_t origin_count = 0;
    for (size_t i = first; i < end && !scope->is_gap && origin_count < MOST_ORIGINS; i++) {
        uint64_t to = map->references.items[i].to;
        if (to - map->base > scope->start && to - map->base < scope->end &&
            (!origin_count || origins[origin_count - 1] != to))
            origins[origin_count++] = to;
    }
    for (size_t i = first; i < end; i++) {
        uint64_t table = map->references.items[i].to;
        if (map_contains(map, table) && has(map, table - map->base, LIVE))
            continue;
        read_table(flow, scope, table, table);
        read_address_table(flow, scope, table);
        for (size_t k = 0; k < origin_count && !is_in_code(map, table); k++)
            read_table(flow, scope, table, origins[k]);
    }
    if (scope->is_gap)
        return;
    for (size_t i = first_escaped(flow, scope->start);
         i < flow->escaped.count && flow->escaped.items[i] < scope->end; i++)
        if (map->shapes[flow->escaped.items[i]])
            reach(flow, flow->escaped.items[i], 0);
}

static void read_new_tables(struct flow *flow)
{
    vector_each (scope, &flow->map->scopes) {
        if (scope->tables_read ||
            !(scope->jumps_indirectly || partner_of(flow->map, scope)->jumps_indirectly))
            continue;
        scope->tables_read = true;
        read_tables(flow, scope);
    }
}

enum verdict {
    NOT_CODE,
    MAY_BE_CODE,
    IS_CODE
};

static void count_callers(struct flow *flow)
{
    const struct code_map *map = flow->map;
    vector_each (scope, &map->scopes)
        for (uint32_t at = scope->start; scope->is_gap && at < scope->end; at++)
            if (kind_at(map, at) == INSN_CALL && target_at(map, at) != NO_INDEX)
                ++*map_insert(&flow->callers, target_at(map, at));
}

/* Data doesn't hold, by chance, a 32-bit offset to an import, to the start of a function, or to an
 * aligned address that several other calls agree on. */
static bool leads_to_known_code(const struct flow *flow, uint32_t at)
{
    const struct code_map *map = flow->map;
    struct insn_bytes insn = insn_at(map, at);
    uint32_t to = target_at(map, at);
    if (to == NO_INDEX || !insn_reaches_far(insn.bytes, insn.length))
        return false;
    vector_each (thunks, &map->landmarks.thunks)
        if (range_contains(*thunks, map->base + to))
            return true;
    const uint64_t *callers = map_find(&flow->callers, to);
    return (has(map, to, LIVE) && has(map, to, PINNED)) ||
           (callers && *callers >= AGREEING_CALLS && is_aligned(map, to) && map->shapes[to]);
}

static enum verdict judge(const struct flow *flow, const struct scope *scope, uint32_t start)
{
    const struct code_map *map = flow->map;
    enum insn_kind kind = kind_at(map, start);
    if (has(map, start, FOREIGN) || kind == INSN_NOP || kind == INSN_BREAKPOINT)
        return NOT_CODE;
    if (kind == INSN_LANDING)
        return IS_CODE;
    uint32_t furthest = start, end = MIN(scope->end, start + PROOF_MOST_BYTES);
    for (uint32_t at = start; at < end && map->shapes[at]; at += length_at(map, at)) {
        kind = kind_at(map, at);
        if (insn_has_target(kind)) {
            if (kind != INSN_BRANCH && leads_to_known_code(flow, at))
                return IS_CODE;
            uint32_t to = target_at(map, at);
            if (to == NO_INDEX || !map->shapes[to])
                return NOT_CODE;
            furthest = kind == INSN_CALL ? furthest : MAX(furthest, to);
        }
        if (!insn_falls_through(kind) && at >= furthest)
            return kind == INSN_STOP ? NOT_CODE : MAY_BE_CODE;
    }
    return NOT_CODE;
}

static void judge_pointers(struct flow *flow)
{
    struct code_map *map = flow->map;
    map->doubtful.count = 0;
    vector_each (at, &flow->escaped) {
        const struct scope *scope = has(map, *at, COVERED) ? NULL : scope_at(map, *at);
        enum verdict verdict = scope ? judge(flow, scope, *at) : NOT_CODE;
        /* In the middle of other code it is a label, and no function. */
        bool starts_function = scope && scope->is_gap && !scope->jumps_indirectly;
        if (verdict == IS_CODE)
            reach(flow, *at,
                  starts_function || (scope->is_gap && is_aligned(map, *at)) ? ENTRY : 0);
        else if (verdict == MAY_BE_CODE && scope->is_gap && !map->image->fixed_address)
            vector_push(&map->doubtful, *at);
        drain(flow);
    }
}

static void mark_pointers(struct flow *flow)
{
    struct code_map *map = flow->map;
    vector_each (pointer, &map->landmarks.pointers)
        mark_if_near_code(map, *pointer - map->base, PINNED | ESCAPES);
    vector_each (reference, &map->references) {
        if (map_contains(map, reference->to) && !reference->accesses)
            mark_if_near_code(map, reference->to - map->base, PINNED | ESCAPES);
        if (!reference->accesses && !is_in_code(map, reference->to))
            vector_push(&flow->data_starts, *reference);
    }
    vector_sort_by(&flow->data_starts, to);
    for (uint32_t at = 0; (at = next_with(map, at, map->size, ESCAPES)) < map->size; at++)
        vector_push(&flow->escaped, at);

    uint64_t done = 0; /* so that overlapping ranges don't take quadratic time */
    vector_sort_by(&map->landmarks.foreign, start);
    vector_each (range, &map->landmarks.foreign)
        for (done = MAX(done, range->start); done < range->end && map_contains(map, done); done++)
            map->flags[done - map->base] |= FROZEN | FOREIGN;
}

static void seed(struct flow *flow, const struct plan_options *options)
{
    struct code_map *map = flow->map;
    for (size_t i = map->scopes.count; i--;)
        if (!map->scopes.items[i].is_gap)
            reach(flow, map->scopes.items[i].start, PINNED);
    drain(flow);
    vector_each (symbol, &map->landmarks.symbols)
        reach(flow, symbol->address - map->base, PINNED | (symbol->is_fragment ? 0 : ENTRY));
    vector_each (pad, &map->landmarks.landing_pads)
        if (map_contains(map, *pad))
            reach(flow, *pad - map->base, PINNED);
    drain(flow);
    for (size_t i = 0; i < options->entry_count; i++) {
        uint32_t at = options->entries[i] - map->base;
        if (map_contains(map, options->entries[i]) && !has(map, at, COVERED))
            reach(flow, at, PINNED | ESCAPES | ENTRY);
    }
}

/* Bytes that no flow reaches may still be code, so what they would lead to is pinned. If they are
 * only filler, they are free. */
static void settle_unreached(struct code_map *map, uint32_t start, uint32_t end)
{
    bool is_filler = true;
    uint32_t at = start;
    for (; at < end; at += MAX(length_at(map, at), 1)) {
        enum insn_kind kind = kind_at(map, at);
        is_filler &= kind == INSN_NOP || kind == INSN_BREAKPOINT;
        uint32_t to = insn_has_target(kind) ? target_at(map, at) : NO_INDEX;
        if (to != NO_INDEX)
            map->flags[to] |= PINNED | (kind == INSN_CALL ? ESCAPES : 0);
    }
    is_filler &= at == end;
    /* The first byte may be pinned as the return address of a call that never returns. */
    for (at = start; at < end; at++)
        is_filler &= !has(map, at, ESCAPES | FROZEN | (at == start ? 0 : PINNED));
    if (!is_filler)
        map->flags[end] |= PINNED;
    for (at = start; is_filler && at < end; at++)
        if (!has(map, at, PINNED))
            map->flags[at] |= FREE;
}

/* The zeroes that align the next section are filler too. */
static void settle_between_sections(struct code_map *map)
{
    for (size_t i = 1; i < map->landmarks.code.count; i++) {
        uint32_t start = map->landmarks.code.items[i - 1].end - map->base;
        uint32_t end = map->landmarks.code.items[i].start - map->base;
        static const uint8_t zeroes[SECTION_MOST_PADDING];
        struct cursor gap = map_bytes(map, start);
        if (start == end || end - start > MIN(sizeof zeroes, cursor_left(&gap)) ||
            memcmp(gap.at, zeroes, end - start) != 0)
            continue;
        memset(map->shapes + start, INSN_NOP << 4 | 1, end - start);
        settle_unreached(map, start, end);
    }
}

static void settle(struct code_map *map)
{
    vector_each (reference, &map->references)
        if (reference->accesses && has(map, reference->from, LIVE))
            for (unsigned i = 0; i < ACCESS_BYTES; i++)
                mark_if_near_code(map, reference->to - map->base + i, FROZEN);
    vector_each (scope, &map->scopes) {
        for (uint32_t at = scope->start; at < scope->end;) {
            uint32_t start = next_without(map, at, scope->end, COVERED);
            at = next_with(map, start, scope->end, COVERED);
            if (start < at)
                settle_unreached(map, start, at);
        }
    }
}

void follow_flow(struct code_map *map, const struct plan_options *options)
{
    struct flow flow = {.map = map, .entries_left = ENTRIES_PER_BYTE * map->image->size};
    mark_pointers(&flow);
    count_callers(&flow);
    seed(&flow, options);
    drain(&flow);
    for (size_t round = 0, edges = SIZE_MAX; round < MOST_ROUNDS && edges != map->edges.count;
         round++) {
        edges = map->edges.count;
        do
            read_new_tables(&flow);
        while (drain(&flow));
        judge_pointers(&flow);
    }
    settle(map);
    settle_between_sections(map);
    vector_free(&flow.pending);
    vector_free(&flow.escaped);
    map_free(&flow.callers);
    vector_free(&flow.data_starts);
}
