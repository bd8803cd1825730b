#include "plan/code_map.h"

/* Edges are found by their target, in buckets of this many bytes of code. */
#define BUCKET_BYTES 32
/* Flags may be read and set a little past the last instruction. */
#define SLACK 512

typedef VECTOR(struct scope) scope_list;

static int by_start_then_authority(const void *left, const void *right)
{
    const struct scope *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return !a->unwind != !b->unwind ? COMPARE(!a->unwind, !b->unwind) : COMPARE(b->end, a->end);
}

static void list_claims(const struct code_map *map, scope_list *claims)
{
    vector_each (unwind, &map->landmarks.unwinds)
        vector_push(claims, (struct scope){.start = unwind->start - map->base,
                                           .end = unwind->end - map->base,
                                           .unwind = unwind});
    vector_each (symbol, &map->landmarks.symbols)
        if (symbol->size)
            vector_push(claims, (struct scope){.start = symbol->address - map->base,
                                               .end = symbol->address + symbol->size - map->base});
    vector_sort(claims, by_start_then_authority);
}

static void add_scope(struct code_map *map, struct scope scope)
{
    scope.partner = NO_INDEX;
    if (scope.start < scope.end)
        vector_push(&map->scopes, scope);
}

static void cut_into_scopes(struct code_map *map)
{
    auto_vector scope_list claims = {0};
    list_claims(map, &claims);
    size_t next = 0;
    vector_each (range, &map->landmarks.code) {
        uint32_t at = range->start - map->base, end = range->end - map->base;
        for (; next < claims.count && claims.items[next].start < end; next++) {
            struct scope claim = claims.items[next];
            if (claim.start < at)
                continue;
            add_scope(map, (struct scope){.start = at, .end = claim.start, .is_gap = true});
            at = claim.end = MIN(claim.end, end);
            add_scope(map, claim);
        }
        add_scope(map, (struct scope){.start = at, .end = end, .is_gap = true});
    }
}

/* GCC writes a cold part's unwind entry right after its function's, and links it lower. */
static void pair_scopes(struct code_map *map)
{
    vector_each (scope, &map->scopes) {
        if (!scope->unwind || scope->unwind->start_before <= scope->unwind->start)
            continue;
        struct scope *before = scope_at(map, scope->unwind->start_before - map->base);
        if (before && before != scope && before->partner == NO_INDEX) {
            scope->partner = before - map->scopes.items;
            before->partner = scope - map->scopes.items;
        }
    }
}

void code_map_init(struct code_map *map, const struct image *image)
{
    *map = (struct code_map){.image = image,
                             .base = image->code_span.start,
                             .size = image->code_span.end - image->code_span.start};
    map->shapes = allocate(map->size + SLACK, sizeof *map->shapes);
    map->flags = allocate(map->size + SLACK, sizeof *map->flags);
    map->edge_buckets = allocate(map->size / BUCKET_BYTES + 1, sizeof *map->edge_buckets);
    landmarks_find(image, &map->landmarks);
    cut_into_scopes(map);
    map->scope_stretches = stretches_of(&map->scopes, end, map->size);
    pair_scopes(map);
}

void code_map_free(struct code_map *map)
{
    landmarks_free(&map->landmarks);
    free(map->shapes);
    free(map->flags);
    free(map->edge_buckets);
    free(map->scope_stretches);
    free(map->region_stretches);
    insn_memo_free(&map->memo);
    vector_free(&map->scopes);
    vector_free(&map->references);
    vector_free(&map->loads);
    vector_free(&map->edges);
    vector_free(&map->undecodable);
    vector_free(&map->doubtful);
    vector_free(&map->regions);
    vector_free(&map->wanted);
    vector_free(&map->doors);
}

bool map_decode(struct code_map *map, struct insn_memo *memo, uint32_t at, uint32_t end,
                struct insn *insn)
{
    struct cursor bytes = map_bytes(map, at);
    if (!insn_recall(memo, bytes.at, MIN(cursor_left(&bytes), end - at), map->base + at, insn))
        return false;
    map->shapes[at] = insn->kind << 4 | insn->length;
    return true;
}

uint32_t target_at(const struct code_map *map, uint32_t at)
{
    uint64_t target = insn_target(map_bytes(map, at).at, length_at(map, at), at);
    return target < map->size ? target : NO_INDEX;
}

/* The first item from `at` on in which `flip` leaves a bit of `mask`, a word at a time. */
static inline uint32_t scan(const void *items, unsigned item_size, uint32_t at, uint32_t end,
                            uint64_t flip, uint64_t mask)
{
    for (uint64_t word; at < end; at += sizeof word / item_size) {
        memcpy(&word, (const char *)items + (size_t)at * item_size, sizeof word);
        if ((word ^ flip) & mask)
            return MIN(at + __builtin_ctzll((word ^ flip) & mask) / (8 * item_size), end);
    }
    return end;
}

#define IN_EACH_FLAGS 0x0001000100010001U
#define EACH_KIND 0xf0f0f0f0f0f0f0f0U

uint32_t next_with(const struct code_map *map, uint32_t at, uint32_t end, unsigned flags)
{
    return scan(map->flags, sizeof *map->flags, at, end, 0, flags * IN_EACH_FLAGS);
}

uint32_t next_without(const struct code_map *map, uint32_t at, uint32_t end, unsigned flag)
{
    return scan(map->flags, sizeof *map->flags, at, end, UINT64_MAX, flag * IN_EACH_FLAGS);
}

uint32_t next_unusual(const struct code_map *map, uint32_t at, uint32_t end)
{
    return scan(map->shapes, sizeof *map->shapes, at, end, 0, EACH_KIND);
}

struct move *move_in_stretch(const struct code_map *map, const struct plan *plan,
                             const uint32_t *stretches, uint32_t at)
{
    size_t index = at < map->size ? stretch_lower_bound(&plan->moves, address, at, stretches)
                                  : plan->moves.count;
    return index < plan->moves.count && plan->moves.items[index].address == at
               ? &plan->moves.items[index]
               : NULL;
}

uint32_t predecessor(const struct code_map *map, uint32_t at)
{
    for (unsigned back = 1; back <= INSN_MOST_BYTES && back <= at; back++)
        if (has(map, at - back, LIVE) && length_at(map, at - back) == back)
            return insn_falls_through(kind_at(map, at - back)) ? at - back : NO_INDEX;
    return NO_INDEX;
}

size_t run_before(const struct code_map *map, uint32_t at, struct insn_bytes run[RUN_MOST])
{
    size_t count = 0;
    while (at != NO_INDEX && count < RUN_MOST) {
        run[count++] = insn_at(map, at);
        at = has(map, at, TARGET | PINNED) ? NO_INDEX : predecessor(map, at);
    }
    return count;
}

struct scope *scope_at(const struct code_map *map, uint32_t at)
{
    if (at >= map->size)
        return NULL;
    size_t index = stretch_lower_bound(&map->scopes, end, at + 1, map->scope_stretches);
    return index < map->scopes.count && map->scopes.items[index].start <= at
               ? &map->scopes.items[index]
               : NULL;
}

struct region *region_at(const struct code_map *map, uint32_t at)
{
    if (at >= map->size)
        return NULL;
    size_t index = stretch_lower_bound(&map->regions, end, at + 1, map->region_stretches);
    return index < map->regions.count && map->regions.items[index].start <= at
               ? &map->regions.items[index]
               : NULL;
}

uint32_t function_at(const struct code_map *map, uint32_t at)
{
    const struct region *region = region_at(map, at);
    return region ? region->function : NO_INDEX;
}

void edge_add(struct code_map *map, uint32_t from, uint32_t to)
{
    bool is_call = kind_at(map, from) == INSN_CALL;
    uint32_t *bucket = &map->edge_buckets[to / BUCKET_BYTES][is_call];
    vector_push(&map->edges, (struct edge){from, to, *bucket, is_call});
    *bucket = map->edges.count;
}

static const struct edge *next_in_bucket(const struct code_map *map, uint32_t to,
                                         const struct edge *edge, bool is_call)
{
    if (!has(map, to, is_call ? CALLED : TARGET))
        return NULL;
    uint32_t next = edge ? edge->next : map->edge_buckets[to / BUCKET_BYTES][is_call];
    while (next && map->edges.items[next - 1].to != to)
        next = map->edges.items[next - 1].next;
    return next ? &map->edges.items[next - 1] : NULL;
}

const struct edge *edge_next_jump(const struct code_map *map, uint32_t to, const struct edge *edge)
{
    return next_in_bucket(map, to, edge, false);
}

const struct edge *edge_next(const struct code_map *map, uint32_t to, const struct edge *edge)
{
    if (edge && edge->is_call)
        return next_in_bucket(map, to, edge, true);
    const struct edge *jump = edge_next_jump(map, to, edge);
    return jump ? jump : next_in_bucket(map, to, NULL, true);
}

uint32_t group_of(struct code_map *map, uint32_t region)
{
    struct region *regions = map->regions.items;
    while (regions[region].group != region)
        region = regions[region].group = regions[regions[region].group].group;
    return region;
}

void group_join(struct code_map *map, uint32_t region, uint32_t other)
{
    uint32_t a = group_of(map, region), b = group_of(map, other);
    map->regions.items[MAX(a, b)].group = MIN(a, b);
}

uint32_t entry_probe_place(const struct code_map *map, uint32_t entry)
{
    uint32_t at = kind_at(map, entry) == INSN_LANDING ? entry + length_at(map, entry) : entry;
    bool aligns_sled = kind_at(map, at) == INSN_NOP && sled_at(map, at + length_at(map, at));
    return aligns_sled ? at + length_at(map, at) : at;
}

bool edge_is_loop(const struct code_map *map, const struct edge *edge, uint32_t function)
{
    return !edge->is_call && function_at(map, edge->from) == function;
}

bool entry_is_looped_to(const struct code_map *map, uint32_t at)
{
    const struct region *region = region_at(map, at);
    uint32_t starts[] = {region->start, entry_probe_place(map, region->start)};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        for (const struct edge *edge = NULL; (edge = edge_next_jump(map, starts[i], edge));)
            if (edge_is_loop(map, edge, region->function))
                return true;
    return false;
}
