/* A vector whose items are also found by a 64-bit key. They stay in the order of their arrival, and
 * what reads a vector reads this too. Zeroed memory is an empty one. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

/* `places` leads from a key to 1 + the place of its item. */
#define KEYED(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
        struct map places;                                                                         \
    }

/* Points at the key's item, or is NULL. */
#define keyed_find(keyed, key)                                                                     \
    ({                                                                                             \
        const uint64_t *found_ = map_find(&(keyed)->places, key);                                  \
        found_ ? &(keyed)->items[*found_ - 1] : NULL;                                              \
    })

/* Points at the key's item. Only if there is none yet is the rest evaluated, to give it. */
#define keyed_item(keyed, key, ...)                                                                \
    ({                                                                                             \
        uint64_t *place_ = map_insert(&(keyed)->places, key);                                      \
        if (!*place_) {                                                                            \
            vector_push(keyed, __VA_ARGS__);                                                       \
            *place_ = (keyed)->count;                                                              \
        }                                                                                          \
        &(keyed)->items[*place_ - 1];                                                              \
    })

#define keyed_free(keyed) (map_free(&(keyed)->places), vector_free(keyed))
