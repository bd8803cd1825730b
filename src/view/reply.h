/* The JSON that the page reads: mostly long, flat arrays, written into memory. Punctuation
 * and keys go in with buffer_text. */
#pragma once

#include "base/buffer.h"

/* Each of these adds a value, and a comma before it where one is due. */
void reply_number(buffer *out, int64_t number);
void reply_real(buffer *out, double number); /* null unless it is finite */
void reply_text(buffer *out, const char *text);
/* Adds `json`, such as `"name":` or `[`, in the same way. */
void reply_open(buffer *out, const char *json);

#define reply_numbers(out, ...)                                                                    \
    reply_each((out), (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))
void reply_each(buffer *out, const uint64_t *numbers, size_t count);

void reply_member(buffer *out, const char *key, int64_t number);
void reply_text_member(buffer *out, const char *key, const char *text);
