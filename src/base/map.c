#include "base/map.h"

#include "base/memory.h"

static size_t home_of(const struct map *map, uint64_t key_plus_one)
{
    return (key_plus_one * HASH_SPREAD) >> (__builtin_clzl(map->capacity) + 1);
}

static struct map_entry *entry_of(const struct map *map, uint64_t key_plus_one)
{
    size_t at = home_of(map, key_plus_one);
    while (map->entries[at].key_plus_one && map->entries[at].key_plus_one != key_plus_one)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(old.capacity * 2, 16);
    map->entries = allocate(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key_plus_one)
            *entry_of(map, old.entries[i].key_plus_one) = old.entries[i];
    free(old.entries);
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct map_entry *entry = entry_of(map, key + 1);
    return entry->key_plus_one ? &entry->value : NULL;
}

uint64_t *map_insert(struct map *map, uint64_t key)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct map_entry *entry = entry_of(map, key + 1);
    if (!entry->key_plus_one) {
        *entry = (struct map_entry){.key_plus_one = key + 1};
        map->count++;
    }
    return &entry->value;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    /* Later entries of the run move up, so that no search stops early at the hole. */
    size_t mask = map->capacity - 1;
    size_t hole = entry_of(map, key + 1) - map->entries;
    for (size_t at = (hole + 1) & mask; map->entries[at].key_plus_one; at = (at + 1) & mask) {
        size_t home = home_of(map, map->entries[at].key_plus_one);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole] = (struct map_entry){0};
    map->count--;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
