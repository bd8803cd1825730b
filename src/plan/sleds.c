#include "isa/sleds.h"

#include "plan/code_map.h"

void check_sleds(struct code_map *map)
{
    sled_list *sleds = &map->landmarks.sleds;
    size_t count = 0;
    uint32_t end = 0;
    vector_each (sled, sleds) {
        uint32_t at = sled->address - map->base, size = sled_size(sled->kind);
        const struct scope *scope = scope_at(map, at);
        if (at < end || !scope || scope->end - at < size || !map->shapes[at] ||
            !sled_is_idle(sled->kind, map_bytes(map, at)))
            continue;
        /* The call in an event's sled would pass for a hidden case of a switch. */
        unsigned first = length_at(map, at);
        memset(map->shapes + at + first, INSN_NOP << 4 | 1, size - first);
        end = at + size;
        sleds->items[count++] = *sled;
    }
    sleds->count = count;
}

const struct sled *sled_at(const struct code_map *map, uint32_t at)
{
    const sled_list *sleds = &map->landmarks.sleds;
    size_t index = vector_lower_bound(sleds, address, map->base + at);
    return index < sleds->count && sleds->items[index].address == map->base + at
               ? &sleds->items[index]
               : NULL;
}
