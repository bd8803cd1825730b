/* The one growable array. Zeroed memory is an empty vector; growing may move the items. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Works because `items` comes first. */
#define auto_vector auto_free

#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))

/* Makes room for `wanted` items in all. */
#define vector_reserve(vector, wanted)                                                             \
    ((vector)->items =                                                                             \
         vector_grown((vector)->items, &(vector)->capacity, (wanted), vector_item_size(vector)))

/* The same for an empty vector that is about to be filled; see allocate_dense. */
#define vector_reserve_dense(vector, wanted)                                                       \
    ((vector)->capacity = (wanted),                                                                \
     (vector)->items = allocate_dense((vector)->capacity, vector_item_size(vector)))

/* The value is given as an expression or a compound literal. */
#define vector_push(vector, ...)                                                                   \
    ({                                                                                             \
        __typeof__(*(vector)->items) pushed_ = (__VA_ARGS__);                                      \
        vector_reserve(vector, (vector)->count + 1);                                               \
        (vector)->items[(vector)->count++] = pushed_;                                              \
    })

/* New items are zeroed. */
#define vector_resize(vector, wanted)                                                              \
    ({                                                                                             \
        size_t wanted_ = (wanted);                                                                 \
        vector_reserve(vector, wanted_);                                                           \
        if (wanted_ > (vector)->count)                                                             \
            memset((vector)->items + (vector)->count, 0,                                           \
                   (wanted_ - (vector)->count) * vector_item_size(vector));                        \
        (vector)->count = wanted_;                                                                 \
    })

/* Points at that item, after growing the vector to hold it if need be. */
#define vector_at(vector, index)                                                                   \
    ({                                                                                             \
        size_t index_ = (index);                                                                   \
        if (unlikely(index_ >= (vector)->count))                                                   \
            vector_resize(vector, index_ + 1);                                                     \
        &(vector)->items[index_];                                                                  \
    })

#define vector_drop_first(vector, dropped)                                                         \
    ({                                                                                             \
        size_t dropped_ = (dropped);                                                               \
        (vector)->count -= dropped_;                                                               \
        if (dropped_)                                                                              \
            memmove((vector)->items, (vector)->items + dropped_,                                   \
                    (vector)->count * vector_item_size(vector));                                   \
    })

#define vector_append(vector, source, added)                                                       \
    ({                                                                                             \
        size_t added_ = (added);                                                                   \
        vector_reserve(vector, (vector)->count + added_);                                          \
        if (added_)                                                                                \
            memcpy((vector)->items + (vector)->count, source, added_ * vector_item_size(vector));  \
        (vector)->count += added_;                                                                 \
    })

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])
#define vector_pop(vector) ((vector)->items[--(vector)->count])
#define vector_free(vector) (free((vector)->items), memset(vector, 0, sizeof *(vector)))

/* For one whose items are pointers: frees what they point to as well. */
#define vector_free_all(vector)                                                                    \
    ({                                                                                             \
        while ((vector)->count)                                                                    \
            free(vector_pop(vector));                                                              \
        vector_free(vector);                                                                       \
    })

#define vector_sort_with(vector, compare, context)                                                 \
    ((vector)->count                                                                               \
         ? qsort_r((vector)->items, (vector)->count, vector_item_size(vector), compare, context)   \
         : (void)0)

#define vector_sort(vector, compare)                                                               \
    ((vector)->count ? qsort((vector)->items, (vector)->count, vector_item_size(vector), compare)  \
                     : (void)0)

/* `item` points at each item in turn. The body must not grow the vector. */
#define vector_each(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         item && item < (vector)->items + (vector)->count; item++)

/* In a vector sorted by `member`, the index of the first item whose member is at least `key`. */
#define vector_lower_bound(vector, member, key)                                                    \
    ({                                                                                             \
        size_t low_ = 0, high_ = (vector)->count;                                                  \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((vector)->items[middle_].member < (key))                                           \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

static inline __attribute__((returns_nonnull)) void *vector_grown(void *items, size_t *capacity,
                                                                  size_t wanted, size_t item_size)
{
    if (likely(items && wanted <= *capacity))
        return items;
    *capacity = MAX(MAX(wanted, *capacity * 2), 4);
    return reallocate(items, *capacity, item_size);
}

typedef VECTOR(const char *) word_list;
