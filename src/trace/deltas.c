#include "trace/deltas.h"

#include "base/cursor.h"
#include "trace/model.h"

enum {
    HALF_BITS = 4,
    LARGE = 15,
    /* Deltas are taken in groups of this size: a loop of fixed length becomes vector code. */
    GROUP = 32,
    COUNTED_GROUP = 256,
};

static void pack_group(const uint8_t *restrict deltas, uint8_t *restrict pairs)
{
    for (size_t i = 0; i < GROUP / 2; i++)
        pairs[i] = MIN(deltas[2 * i], LARGE) | MIN(deltas[2 * i + 1], LARGE) << HALF_BITS;
}

static void unpack_group(const uint8_t *restrict pairs, uint8_t *restrict deltas)
{
    for (size_t i = 0; i < GROUP / 2; i++) {
        deltas[2 * i] = pairs[i] & LARGE;
        deltas[2 * i + 1] = pairs[i] >> HALF_BITS;
    }
}

/* A bit for each delta that is LARGE or above, found eight at a time. */
static uint32_t large_in_group(const uint8_t *deltas)
{
    const uint64_t ones = 0x0101010101010101U;
    const uint64_t high_bits = ones << 7;
    /* Multiplying by this gathers the high bit of each byte in the top byte. */
    const uint64_t gather = 0x0002040810204081U;
    uint32_t found = 0;
    for (size_t at = 0; at < GROUP; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, deltas + at, sizeof word);
        uint64_t large = (((word & ~high_bits) + (0x80 - LARGE) * ones) | word) & high_bits;
        found |= (uint32_t)(large * gather >> 56) << at;
    }
    return found;
}

static void pack_all(const uint8_t *deltas, size_t count, struct packed_deltas *packed)
{
    uint8_t *pairs = vector_reserve(&packed->pairs, ALIGN_UP(count, GROUP) / 2);
    uint8_t *large = vector_reserve(&packed->large, count);
    uint8_t last_group[GROUP] = {0};
    for (size_t at = 0; at < count; at += GROUP) {
        const uint8_t *group = deltas + at;
        if (count - at < GROUP)
            group = memcpy(last_group, group, count - at);
        pack_group(group, pairs + at / 2);
        for (uint32_t found = large_in_group(group); found; found &= found - 1)
            *large++ = group[__builtin_ctz(found)];
    }
    packed->pairs.count = (count + 1) / 2;
    packed->large.count = large - packed->large.items;
}

static bool unpack_all(const struct packed_deltas *packed, size_t count, buffer *deltas)
{
    if (packed->pairs.count != (count + 1) / 2)
        return false;
    vector_reserve(deltas, ALIGN_UP(count, GROUP));
    deltas->count = count;
    struct cursor large = cursor_over(packed->large.items, packed->large.count);
    uint8_t last_pairs[GROUP / 2] = {0};
    for (size_t at = 0; at < count; at += GROUP) {
        const uint8_t *pairs = packed->pairs.items + at / 2;
        if (count - at < GROUP)
            pairs = memcpy(last_pairs, pairs, packed->pairs.count - at / 2);
        uint8_t *group = deltas->items + at;
        unpack_group(pairs, group);
        for (uint32_t found = large_in_group(group); found; found &= found - 1)
            group[__builtin_ctz(found)] = cursor_unsigned(&large, 1);
    }
    return !large.failed && !cursor_left(&large);
}

static size_t count_at_once(const uint16_t *symbols, size_t count)
{
    size_t all = 0, at = 0;
    for (; at + COUNTED_GROUP <= count; at += COUNTED_GROUP) {
        uint16_t in_group = 0;
        for (size_t i = 0; i < COUNTED_GROUP; i++)
            in_group += symbols[at + i] == EVENT_AT_ONCE;
        all += in_group;
    }
    for (; at < count; at++)
        all += symbols[at] == EVENT_AT_ONCE;
    return all;
}

void deltas_pack(const uint16_t *symbols, const uint8_t *deltas, size_t count,
                 struct packed_deltas *packed)
{
    if (!count_at_once(symbols, count)) {
        pack_all(deltas, count, packed);
        return;
    }
    uint8_t *stored = vector_reserve(&packed->stored, count), *next = stored;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        *next = deltas[i];
        next += symbols[i] != EVENT_AT_ONCE;
    }
    pack_all(stored, next - stored, packed);
}

static void restore_group(uint16_t *restrict symbols, uint8_t *restrict deltas, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool is_at_once = symbols[i] == EVENT_AT_ONCE;
        deltas[i] &= is_at_once - 1;
        symbols[i] = is_at_once ? EVENT_RETURN : symbols[i];
    }
}

bool deltas_unpack(struct packed_deltas *packed, uint16_t *symbols, size_t count, buffer *deltas)
{
    size_t at_once = count_at_once(symbols, count);
    if (!at_once)
        return unpack_all(packed, count, deltas);
    if (!unpack_all(packed, count - at_once, &packed->stored))
        return false;
    vector_push(&packed->stored, 0); /* for the last of them to read */
    const uint8_t *next = packed->stored.items;
    uint8_t *all = vector_reserve(deltas, count);
    deltas->count = count;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        all[i] = *next;
        next += symbols[i] != EVENT_AT_ONCE;
    }
    size_t at = 0;
    for (; at + GROUP <= count; at += GROUP)
        restore_group(symbols + at, all + at, GROUP);
    restore_group(symbols + at, all + at, count - at);
    return true;
}

void packed_deltas_free(struct packed_deltas *packed)
{
    vector_free(&packed->stored);
    vector_free(&packed->pairs);
    vector_free(&packed->large);
}
