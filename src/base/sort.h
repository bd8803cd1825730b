/* Sorting by a number, in linear time. */
#pragma once

#include "base/vector.h"

/* Stable. The member is unsigned, and of 4 or 8 bytes. */
#define vector_sort_by(vector, member)                                                             \
    sort_by_key((vector)->items, (vector)->count, vector_item_size(vector),                        \
                offsetof(__typeof__(*(vector)->items), member), sizeof((vector)->items->member))

/* The same for items that are such numbers. */
#define vector_sort_numbers(vector)                                                                \
    sort_by_key((vector)->items, (vector)->count, vector_item_size(vector), 0,                     \
                vector_item_size(vector))

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_at, size_t key_size);
