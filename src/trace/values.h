/* The arguments or the result of a call, with their types: the bytes of a PAYLOAD_VALUES or a
 * PAYLOAD_RESULT. docs/format.md gives them. */
#pragma once

#include "trace/payload.h"

/* The payload's `number`. */
enum values_form {
    VALUES_AS_TEXT, /* as format version 1 has them */
    VALUES_TYPED,
};

enum typed_as {
    /* These have no value. */
    AS_UNKNOWN,
    AS_AGGREGATE,
    AS_SKIPPED,
    AS_MORE,      /* any number of further arguments */
    AS_TAIL_CALL, /* a result that was not seen */
    /* These have a `word`. */
    AS_SIGNED,
    AS_UNSIGNED,
    AS_HEX,
    AS_BOOL,
    AS_CHAR,
    AS_FLOAT, /* its bits */
    AS_DOUBLE,
    AS_POINTER,
    AS_UNREADABLE, /* a pointer to nothing readable */
    AS_UNREAD,     /* one that was not safe to follow */
    /* These have `bytes`, and a `word` of 1 if those are only the start. */
    AS_STRING,
    AS_BYTES,
};

struct typed_value {
    enum typed_as type;
    const char *name; /* or "" */
    uint64_t word;
    const uint8_t *bytes;
    size_t size;
};

void typed_value_write(buffer *out, const struct typed_value *value);

/* False after the last that is sound. One of a later format's types is AS_UNKNOWN. */
bool typed_value_next(struct cursor *bytes, struct typed_value *value);

/* Has none if they are text. */
struct cursor typed_values_of(const struct payload *payload);

/* Of an AS_FLOAT or an AS_DOUBLE. */
double typed_value_real(const struct typed_value *value);
