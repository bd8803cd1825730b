/* Durations, counts and sizes as people read them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returned by value, so that `format_count(n).text` can be an argument of printf. It lasts to the
 * end of that statement. */
struct figure {
    char text[64]; /* the largest count takes 26 */
};

struct figure format_figure(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct figure format_duration(uint64_t ns);                /* 12ns, 1.23µs, 456ms, 78.9s */
struct figure format_count(uint64_t count);                /* 1,234,567 */
struct figure format_short_count(uint64_t count);          /* 9999, 12.3k, 1.23M */
struct figure format_size(uint64_t bytes);                 /* 512 B, 1.23 MB, in powers of 1000 */
struct figure format_share(uint64_t part, uint64_t whole); /* 12.3% */
struct figure format_repeats(uint64_t count);              /* " ×12", or "" for one */

/* With a regular noun: 1 call, 1,234 calls. */
struct figure format_counted(uint64_t count, const char *noun);

enum {
    BAR_STEPS_PER_CELL = 8
};

/* A bar of block characters, this many steps long. The caller frees it. */
char *format_bar(size_t steps);

/* The same, to the nearest step, where the whole fills `cells`. */
char *format_share_bar(uint64_t part, uint64_t whole, unsigned cells);

/* The ending of a regular noun after this count. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
