/* The one bounds-checked reader of bytes, little-endian. A read past the end gives zeroes and sets
 * `failed`, which stays set: parse a whole structure, then check once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .end = bytes ? (const uint8_t *)bytes + size : NULL};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->end - cursor->at;
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* The next `size` bytes in place, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor) || !cursor->at) {
        if (size)
            cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    struct cursor slice = cursor_over(cursor_bytes(cursor, size), size);
    slice.failed = cursor->failed;
    return slice;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
    unsigned spare_bits = 64 - 8 * size;
    return (int64_t)(cursor_unsigned(cursor, size) << spare_bits) >> spare_bits;
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_unsigned(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* A cursor over what buffer_sized wrote. */
static inline struct cursor cursor_sized(struct cursor *cursor)
{
    return cursor_slice(cursor, cursor_varint(cursor));
}

/* Signed LEB128. */
static inline int64_t cursor_signed_varint(struct cursor *cursor)
{
    size_t before = cursor_left(cursor);
    uint64_t value = cursor_varint(cursor);
    size_t bits = 7 * (before - cursor_left(cursor));
    return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

/* A NUL-terminated string in place, or "". */
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *nul =
        cursor->at && cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    return (const char *)cursor_bytes(cursor, nul + 1 - cursor->at);
}

/* Keeps a small negative number short as a varint: 0, -1, 1, -2 become 0, 1, 2, 3. */
static inline uint64_t zigzag(uint64_t number)
{
    return (number << 1) ^ -(number >> 63);
}

static inline uint64_t unzigzag(uint64_t coded)
{
    return (coded >> 1) ^ -(coded & 1);
}
