/* Text from outside, such as the name of a function, made safe for where it is going. It may hold
 * any bytes; what comes out is valid UTF-8. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Appends text that a terminal shows and does not obey: control characters, invalid bytes and
 * characters that reorder a line are spelled out, as in `\x1b`. Appends no NUL. */
void text_append_printable(buffer *out, const char *text);

/* The same as a string, which the caller frees. */
char *text_printable(const char *text);

/* Two lower-case digits for each byte. The caller frees it. */
char *text_hex(const void *bytes, size_t size);

static inline bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The bytes may hold NULs, and need not end with one. */
bool text_is_utf8(const void *bytes, size_t size);

/* Whether it is valid UTF-8 with no control character but tabs and line ends. */
bool text_is_plain(const char *text);

/* Appends a JSON string with its quotes. Invalid bytes become U+FFFD. */
void text_append_json(buffer *out, const char *text);

/* Appends a CSV field. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
void text_append_csv(buffer *out, const char *text);

/* The columns that printable text takes on a terminal. */
size_t text_width(const char *text);

/* The bytes in the longest start of printable text that takes at most `width` columns. */
size_t text_fitting_bytes(const char *text, size_t width);
