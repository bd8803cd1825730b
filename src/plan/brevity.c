/* Finds the functions that end sooner than the clock can step. It walks back from the exits, so a
 * call that never returns, as of a failed assertion, doesn't count against one. */
#include "base/parallel.h"
#include "plan/code_map.h"

/* At two instructions a cycle, this takes under 10 ns. */
#define MOST_ON_A_PATH 48
#define MOST_IN_ALL 128
#define TOO_LONG UINT8_MAX
#define FUNCTIONS_PER_BATCH 2048

struct way_back {
    const struct code_map *map;
    uint32_t entry, end;
    size_t count;
    uint32_t places[MOST_IN_ALL];
    uint8_t lengths[MOST_IN_ALL]; /* of the longest path from the entry */
};

static bool is_straight(enum insn_kind kind)
{
    return kind == INSN_PLAIN || kind == INSN_NOP || kind == INSN_LANDING || kind == INSN_JUMP ||
           kind == INSN_BRANCH || kind == INSN_RETURN || kind == INSN_JUMP_INDIRECT;
}

/* A place is too long until it is known, which is what a loop finds. */
static unsigned longest_path_to(struct way_back *way, uint32_t at, unsigned behind)
{
    const struct code_map *map = way->map;
    for (size_t i = way->count; i--;)
        if (way->places[i] == at)
            return way->lengths[i];
    bool is_entry = at == way->entry;
    if (behind >= MOST_ON_A_PATH || way->count == MOST_IN_ALL || at < way->entry ||
        at >= way->end || !is_straight(kind_at(map, at)) ||
        (!is_entry && has(map, at, PINNED | ESCAPES | IN_TABLE | CALLED)))
        return TOO_LONG;
    size_t index = way->count++;
    way->places[index] = at;
    way->lengths[index] = TOO_LONG;

    uint32_t before = is_entry ? NO_INDEX : predecessor(map, at);
    unsigned longest = before == NO_INDEX ? 0 : longest_path_to(way, before, behind + 1);
    for (const struct edge *edge = NULL;
         longest < MOST_ON_A_PATH && (edge = edge_next_jump(map, at, edge));) {
        bool is_arrival = is_entry && !edge_is_loop(map, edge, function_at(map, at));
        unsigned length = is_arrival ? 0 : longest_path_to(way, edge->from, behind + 1);
        longest = MAX(longest, length);
    }
    return way->lengths[index] = longest < MOST_ON_A_PATH ? longest + 1 : TOO_LONG;
}

static bool is_brief(const struct code_map *map, const struct plan_function *function)
{
    struct way_back way = {map, function->address, function->address + function->size, .count = 0};
    for (size_t i = vector_lower_bound(&map->wanted, address, way.entry);
         i < map->wanted.count && map->wanted.items[i].address < way.end; i++) {
        const struct wanted_probe *wanted = &map->wanted.items[i];
        /* A tail call lasts as long as its callee does. */
        if (wanted->probes & ~(PROBE_ENTER | PROBE_EXIT) ||
            (wanted->probes & PROBE_EXIT && kind_at(map, wanted->address) != INSN_RETURN))
            return false;
        if (wanted->probes & PROBES_OF_EXIT &&
            longest_path_to(&way, wanted->address, 0) == TOO_LONG)
            return false;
    }
    for (size_t i = 0; i < way.count; i++)
        if (kind_at(map, way.places[i]) == INSN_PLAIN &&
            !idiom_is_quick(insn_at(map, way.places[i])))
            return false;
    return way.count;
}

struct search {
    const struct code_map *map;
    struct plan *plan;
};

static void search_batch(void *context, size_t batch)
{
    const struct search *search = context;
    size_t end = MIN((batch + 1) * FUNCTIONS_PER_BATCH, search->plan->functions.count);
    for (size_t i = batch * FUNCTIONS_PER_BATCH; i < end; i++) {
        struct plan_function *function = &search->plan->functions.items[i];
        function->is_brief = function->reason == REASON_NONE && is_brief(search->map, function);
    }
}

void find_brief_functions(const struct code_map *map, struct plan *plan)
{
    parallel_for(plan->functions.count / FUNCTIONS_PER_BATCH + 1, search_batch,
                 &(struct search){map, plan});
    /* The ways through a cold part are not followed. */
    vector_each (fragment, &plan->fragments)
        for (size_t i = vector_lower_bound(&map->wanted, address, fragment->start);
             i < map->wanted.count && map->wanted.items[i].address < fragment->end; i++)
            plan->functions.items[fragment->function].is_brief = false;
}
