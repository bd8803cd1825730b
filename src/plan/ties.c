/* Lists where each function's tail calls may lead, and the names that join modules. A caller stays
 * open until its callee returns, so that return needs a probe even where the callee has no other.
 */
#include <xxhash.h>

#include "base/map.h"
#include "base/sort.h"
#include "isa/emit.h"
#include "isa/sleds.h"
#include "plan/code_map.h"

static uint64_t hash_of(const struct code_map *map, uint32_t name)
{
    const char *text = image_string(map->image, name);
    return XXH3_64bits(text, strlen(text)) >> 1;
}

static void add_tie(struct plan *plan, uint32_t function, enum tie_kind kind, uint64_t to)
{
    vector_push(&plan->ties, (struct plan_tie){function, kind, to});
}

static uint32_t function_with(const struct code_map *map, uint64_t address)
{
    return map_contains(map, address) ? function_at(map, address - map->base) : NO_INDEX;
}

/* A resolver returns one of the functions whose address it takes. */
static void find_choices(const struct code_map *map, uint64_t resolver, offset_list *functions)
{
    const struct region *region =
        map_contains(map, resolver) ? region_at(map, resolver - map->base) : NULL;
    for (size_t i = region ? vector_lower_bound(&map->references, from, region->start) : SIZE_MAX;
         i < map->references.count && map->references.items[i].from < region->end; i++)
        if (function_with(map, map->references.items[i].to) != NO_INDEX)
            vector_push(functions, function_with(map, map->references.items[i].to));
}

/* False unless the jump takes its target from an import's slot. */
static bool tie_through_slot(const struct code_map *map, struct plan *plan, uint32_t function,
                             const struct original *jump)
{
    struct insn insn;
    if (!jump->relative_at || !insn_decode(jump->bytes, jump->length, jump->address, &insn))
        return false;
    size_t index = vector_lower_bound(&map->landmarks.slots, address, insn.target);
    if (index == map->landmarks.slots.count ||
        map->landmarks.slots.items[index].address != insn.target)
        return false;
    const struct slot *slot = &map->landmarks.slots.items[index];
    auto_vector offset_list choices = {0};
    if (slot->name)
        add_tie(plan, function, TIE_TO_NAME, hash_of(map, slot->name));
    else if (slot->is_chosen)
        find_choices(map, slot->value, &choices);
    else
        return false;
    vector_each (choice, &choices)
        add_tie(plan, function, TIE_TO_FUNCTION, *choice);
    return true;
}

/* Returns whether the target is an import's thunk. */
static bool tie_to_address(const struct code_map *map, struct plan *plan, uint32_t function,
                           uint64_t target)
{
    struct original jump;
    if (function_with(map, target) != NO_INDEX) {
        add_tie(plan, function, TIE_TO_FUNCTION, function_with(map, target));
        return false;
    }
    if (!thunk_find_jump(map->image, target, &jump))
        return false;
    tie_through_slot(map, plan, function, &jump);
    return true;
}

static void tie_exit(const struct code_map *map, struct plan *plan, struct move *move)
{
    const struct sled *sled = sled_at(map, move->address);
    uint32_t at = move->address + (sled && sled->kind == SLED_TAIL ? sled_size(SLED_TAIL) : 0);
    uint64_t address = map->base + at;
    struct insn insn;
    if (move->probes & PROBE_EXIT_IF_PASSED)
        tie_to_address(map, plan, move->function, address + move->length);
    if (!(move->probes & PROBES_OF_EXIT & ~PROBE_EXIT_IF_PASSED) || move->kind == INSN_RETURN ||
        !insn_decode(map_bytes(map, at).at, length_at(map, at), address, &insn))
        return;
    struct original jump = {map_bytes(map, at).at, address, insn.length, insn.relative_at};
    if (insn_has_target(insn.kind))
        move->leads_to_thunk = tie_to_address(map, plan, move->function, insn.target);
    else if (!tie_through_slot(map, plan, move->function, &jump))
        add_tie(plan, move->function, TIE_TO_POINTER, 0);
}

static void tie_export(const struct code_map *map, struct plan *plan, const struct exported *export)
{
    auto_vector offset_list functions = {0};
    if (export->is_resolver)
        find_choices(map, export->address, &functions);
    else if (function_with(map, export->address) != NO_INDEX)
        vector_push(&functions, function_with(map, export->address));
    vector_each (function, &functions)
        add_tie(plan, *function, TIE_EXPORT, hash_of(map, export->name));
}

void find_ties(const struct code_map *map, struct plan *plan)
{
    vector_each (function, &plan->functions)
        function->is_pointed_at = has(map, function->address, ESCAPES);
    vector_each (move, &plan->moves)
        if (move->probes & PROBES_OF_EXIT)
            tie_exit(map, plan, move);
    /* Some programs export all that they have, and hardly any library jumps there. */
    for (size_t i = 0; !map->image->is_executable && i < map->landmarks.exports.count; i++)
        tie_export(map, plan, &map->landmarks.exports.items[i]);
    struct map listed = {0};
    vector_each (slot, &map->landmarks.slots) {
        enum tie_kind kind = slot->is_for_thunk ? TIE_IMPORT : TIE_POINTED_IMPORT;
        uint64_t hash = slot->name ? hash_of(map, slot->name) : 0;
        if (slot->name && !(*map_insert(&listed, hash ^ kind))++)
            add_tie(plan, NO_INDEX, kind, hash);
    }
    map_free(&listed);
    vector_sort_by(&plan->ties, function);
}
