/* The one hash table, from 64-bit keys to 64-bit values. Zeroed memory is an empty map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* 2^64 divided by the golden ratio: spreads keys that differ only in a few bits. */
#define HASH_SPREAD 0x9e3779b97f4a7c15U

struct map_entry {
    uint64_t key_plus_one; /* 0 in an empty entry, so UINT64_MAX is no valid key */
    uint64_t value;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* The key's value, or NULL. Valid until the map next changes. */
uint64_t *map_find(const struct map *map, uint64_t key);

/* The key's value, added as 0 if it was absent. Valid until the map next changes. */
uint64_t *map_insert(struct map *map, uint64_t key) __attribute__((returns_nonnull));

void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);
