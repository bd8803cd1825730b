/* Tells functions from fragments, and gives each fragment to its function. */
#include "plan/code_map.h"

static void cut_into_regions(struct code_map *map)
{
    vector_each (scope, &map->scopes) {
        uint32_t start = scope->start;
        for (uint32_t at = start; at < scope->end;) {
            at = next_with(map, at + 1, scope->end, ENTRY);
            if (at < scope->end && !has(map, at, LIVE))
                continue;
            vector_push(&map->regions, (struct region){.start = start,
                                                       .end = at,
                                                       .scope = scope - map->scopes.items,
                                                       .function = NO_INDEX,
                                                       .group = map->regions.count});
            start = at;
        }
    }
    map->region_stretches = stretches_of(&map->regions, end, map->size);
}

static const struct symbol *symbol_at(const struct code_map *map, uint32_t at)
{
    size_t index = vector_lower_bound(&map->landmarks.symbols, address, map->base + at);
    const struct symbol *symbols = map->landmarks.symbols.items;
    return index < map->landmarks.symbols.count && symbols[index].address == map->base + at
               ? &symbols[index]
               : NULL;
}

static const struct scope *scope_of(const struct code_map *map, const struct region *region)
{
    return &map->scopes.items[region->scope];
}

/* The scope that this region would be the cold part of, going by the unwind table's order. */
static const struct scope *likely_parent(const struct code_map *map, const struct region *region)
{
    uint32_t partner = scope_of(map, region)->partner;
    return partner != NO_INDEX && partner > region->scope ? &map->scopes.items[partner] : NULL;
}

static bool starts_mid_frame(const struct code_map *map, const struct region *region)
{
    const struct scope *scope = scope_of(map, region);
    if (!scope->unwind || region->start != scope->start)
        return false;
    /* No landing pad can be at offset 0, so GCC puts a nop first, and describes the frame after it.
     */
    uint32_t second = region->start + length_at(map, region->start);
    return scope->unwind->starts_mid_frame ||
           (kind_at(map, region->start) == INSN_NOP && has(map, second, PINNED) &&
            unwind_is_mid_frame(map->image, scope->unwind, map->base + second));
}

/* The cold part of a function with no frame looks like a function that it tail-calls. But only that
 * function leads to it. */
static bool only_parent_leads_to(const struct code_map *map, const struct region *region)
{
    const struct scope *parent = likely_parent(map, region);
    if (!parent)
        return false;
    bool reached = has(map, region->start, IN_TABLE);
    for (const struct edge *edge = NULL; (edge = edge_next(map, region->start, edge));) {
        if (edge->from >= region->start && edge->from < region->end)
            continue;
        if (edge->from < parent->start || edge->from >= parent->end)
            return false;
        reached = true;
    }
    return reached;
}

static bool is_function(const struct code_map *map, const struct region *region)
{
    if (has(map, region->start, ENTRY))
        return true;
    if (scope_of(map, region)->is_gap)
        return false;
    if (has(map, region->start, CALLED))
        return true;
    return !symbol_at(map, region->start) && !starts_mid_frame(map, region) &&
           !only_parent_leads_to(map, region);
}

static void add_function(struct code_map *map, struct plan *plan, struct region *region)
{
    const struct symbol *symbol = symbol_at(map, region->start);
    uint32_t end = region->end;
    while (scope_of(map, region)->is_gap && end > region->start + 1 && !has(map, end - 1, COVERED))
        end--;
    enum reason reason = REASON_NONE;
    if (map->image->untraceable)
        reason = REASON_RUNTIME;
    else if (has(map, region->start, FOREIGN))
        reason = REASON_FOREIGN;
    else if (!has(map, region->start, LIVE))
        reason = REASON_UNDECODABLE;
    else if (starts_mid_frame(map, region))
        reason = REASON_MID_FRAME;
    region->function = plan->functions.count;
    vector_push(&plan->functions, (struct plan_function){.address = region->start,
                                                         .size = end - region->start,
                                                         .name = symbol ? symbol->name : 0,
                                                         .reason = reason});
}

static void list_functions(struct code_map *map, struct plan *plan)
{
    size_t doubtful = 0;
    vector_each (region, &map->regions) {
        if (is_function(map, region))
            add_function(map, plan, region);
        for (; doubtful < map->doubtful.count && map->doubtful.items[doubtful] < region->end;
             doubtful++)
            if (!has(map, map->doubtful.items[doubtful], COVERED | ENTRY))
                vector_push(&plan->functions,
                            (struct plan_function){.address = map->doubtful.items[doubtful],
                                                   .reason = REASON_MAY_BE_DATA});
    }
    vector_each (at, &map->undecodable) {
        uint32_t function = function_at(map, *at);
        if (function != NO_INDEX && !has(map, plan->functions.items[function].address, FOREIGN))
            plan->functions.items[function].reason = REASON_UNDECODABLE;
    }
}

static const struct region *find_owner(const struct code_map *map, const struct region *fragment)
{
    const struct scope *parent = likely_parent(map, fragment);
    const struct region *owner = NULL;
    uint32_t before = predecessor(map, fragment->start);
    if (has(map, fragment->start, LIVE) && before != NO_INDEX && scope_of(map, fragment)->is_gap)
        return region_at(map, before);
    for (uint32_t at = fragment->start; (at = next_live(map, at, fragment->end)) < fragment->end;
         at++) {
        for (const struct edge *edge = NULL; (edge = edge_next(map, at, edge));) {
            const struct region *source = region_at(map, edge->from);
            if (source->function == NO_INDEX || kind_at(map, edge->from) == INSN_CALL)
                continue;
            if (scope_of(map, source) == parent)
                return source;
            owner = source;
        }
    }
    return owner || !parent ? owner : region_at(map, parent->start);
}

static int by_function(const void *left, const void *right)
{
    const struct plan_fragment *a = left, *b = right;
    return a->function != b->function ? COMPARE(a->function, b->function)
                                      : COMPARE(a->start, b->start);
}

static void adopt_fragments(struct code_map *map, struct plan *plan)
{
    vector_each (region, &map->regions) {
        if (region->function != NO_INDEX ||
            next_live(map, region->start, region->end) == region->end)
            continue;
        const struct region *owner = find_owner(map, region);
        if (!owner || owner->function == NO_INDEX)
            continue;
        region->function = owner->function;
        group_join(map, region - map->regions.items, owner - map->regions.items);
        vector_push(&plan->fragments,
                    (struct plan_fragment){region->function, region->start, region->end});
    }
    vector_sort(&plan->fragments, by_function);
}

/* Unreached bytes that aren't filler. A trap after a call that never returns is common, and leads
 * nowhere. */
static void note_unreached_code(struct code_map *map)
{
    vector_each (region, &map->regions) {
        for (uint32_t at = region->start;
             (at = next_without(map, at, region->end, COVERED)) < region->end;
             at += MAX(length_at(map, at), 1)) {
            enum insn_kind kind = kind_at(map, at);
            if (kind != INSN_NOP && kind != INSN_BREAKPOINT && kind != INSN_STOP)
                region->has_unreached_code = true;
        }
    }
}

void find_functions(struct code_map *map, struct plan *plan)
{
    cut_into_regions(map);
    list_functions(map, plan);
    adopt_fragments(map, plan);
    note_unreached_code(map);
}
