#include "analysis/recursion.h"

static uint64_t key_of(uint32_t function, uint32_t stack)
{
    return (uint64_t)function << 32 | stack;
}

void recursion_change_stack(struct map *parked, struct open_frames *open, uint32_t function,
                            uint32_t stack)
{
    if (open->count)
        *map_insert(parked, key_of(function, open->stack)) = open->count;
    const uint64_t *count = map_find(parked, key_of(function, stack));
    *open = (struct open_frames){stack, count ? *count : 0};
    if (count)
        map_remove(parked, key_of(function, stack));
}
