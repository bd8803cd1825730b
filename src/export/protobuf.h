/* Writes protocol buffers, field by field. A library would build each message in memory first, at
 * many times the cost of the twenty bytes that a call takes. */
#pragma once

#include "base/buffer.h"

enum wire_type {
    WIRE_VARINT,
    WIRE_FIXED,
    WIRE_SIZED,
};

enum {
    VARINT_MOST_BYTES = 10,
    VARINT_MORE = 0x80,
    WIRE_TYPE_BITS = 3,
};

/* These two are for hot paths that have reserved room. Each returns the end of what it wrote. */
static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= VARINT_MORE; value >>= 7)
        *at++ = value | VARINT_MORE;
    *at++ = value;
    return at;
}

static inline uint8_t *put_field(uint8_t *at, unsigned field, enum wire_type type, uint64_t value)
{
    return put_varint(put_varint(at, field << WIRE_TYPE_BITS | type), value);
}

/* A value without a tag, as in a packed field. */
static inline void proto_bare(buffer *out, uint64_t value)
{
    vector_reserve(out, out->count + VARINT_MOST_BYTES);
    out->count = put_varint(out->items + out->count, value) - out->items;
}

static inline void proto_number(buffer *out, unsigned field, uint64_t value)
{
    proto_bare(out, field << WIRE_TYPE_BITS | WIRE_VARINT);
    proto_bare(out, value);
}

/* A nested message or a packed field that has begun. */
struct proto_message {
    buffer *out;
    size_t start;
};

/* For one that ends with its scope. */
#define auto_message cleanup_with(proto_end) struct proto_message

static inline struct proto_message proto_begin(buffer *out, unsigned field)
{
    proto_bare(out, field << WIRE_TYPE_BITS | WIRE_SIZED);
    proto_bare(out, 0);
    return (struct proto_message){out, out->count};
}

/* For proto_end. */
void proto_end_long(buffer *out, size_t start);

static inline void proto_end(const struct proto_message *message)
{
    size_t size = message->out->count - message->start;
    if (likely(size < VARINT_MORE))
        message->out->items[message->start - 1] = size;
    else
        proto_end_long(message->out, message->start);
}

/* A fixed64, or the bits of a double. */
void proto_fixed(buffer *out, unsigned field, uint64_t bits);

/* A string must be UTF-8, so text that is not plain is spelled out. */
void proto_text(buffer *out, unsigned field, const char *text);
