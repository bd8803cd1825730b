#include "base/sort.h"

#include <stdbool.h>

/* A digit's places to write to fit the L1 cache and the TLB. */
#define DIGIT_BITS 10
#define DIGITS (1 << DIGIT_BITS)

static uint64_t key_of(const char *key, size_t size)
{
    uint32_t narrow;
    uint64_t wide;
    if (size == sizeof narrow)
        return *(uint32_t *)memcpy(&narrow, key, sizeof narrow);
    return *(uint64_t *)memcpy(&wide, key, sizeof wide);
}

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_at, size_t key_size)
{
    char *from = items;
    uint64_t differing = 0, before = count ? key_of(from + key_at, key_size) : 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t key = key_of(from + i * item_size + key_at, key_size);
        differing |= key ^ before;
        is_sorted &= before <= key;
        before = key;
    }
    if (is_sorted)
        return;
    auto_free char *spare = allocate_dense(count, item_size);
    char *to = spare;
    for (unsigned shift = __builtin_ctzll(differing); shift < 64 && differing >> shift;
         shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(key_of(from + i * item_size + key_at, key_size) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (const char *item = from; item < from + count * item_size; item += item_size)
            memcpy(to + places[(key_of(item + key_at, key_size) >> shift) % DIGITS]++ * item_size,
                   item, item_size);
        char *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * item_size);
}
