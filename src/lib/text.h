/* Strings without libc, whose functions may be hooked or traced. NULL counts as "". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline size_t text_length(const char *text)
{
    size_t length = 0;
    while (text && text[length])
        length++;
    return length;
}

static inline bool text_equals(const char *kept, const char *text)
{
    for (text = text ? text : ""; *kept && *kept == *text; text++)
        kept++;
    return *kept == *text;
}

/* Returns where the copy ends, after its NUL. */
static inline char *text_copy(char *to, const char *text)
{
    while (text && *text)
        *to++ = *text++;
    *to = 0;
    return to + 1;
}
