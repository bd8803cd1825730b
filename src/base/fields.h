/* Writes and reads the members of a structure by one list of them, so that the two always agree.
 * A number becomes a varint, and a `const char *` a string with its NUL. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* Longer text is cut. Only the names of deeply nested templates come near it. */
#define FIELD_MOST_TEXT_BYTES (1U << 20)

/* A list ends with a zeroed one. */
struct field {
    uint16_t offset;
    uint8_t size; /* a member of one byte is a bool */
    bool is_text;
};

// clang-format off
#define FIELD(type, member)                                                                        \
    {offsetof(struct type, member), sizeof(((struct type *)0)->member),                            \
     _Generic(((struct type *)0)->member, const char *: true, default: false)}
// clang-format on

/* NULL is written as "". */
void fields_write(buffer *out, const struct field *fields, const void *item);

/* Strings stay the cursor's. A number that is too large for its member gives the largest there.
 * False if the cursor has failed. */
bool fields_read(struct cursor *in, const struct field *fields, void *item);
