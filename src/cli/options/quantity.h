/* Times, sizes, shares and counts as people type them. Whatever has one meaning is taken: a unit in
 * any case, with or without a space, and digits in groups. Whatever has two is refused. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* `5ms`, `5 ms`, `0.005s`, `1min 30s`. Only 0 needs no unit. */
must_check struct error *parse_duration(const char *text, uint64_t *ns);

/* `64M` and `64MiB` are powers of 1024, and `64 MB` of 1000. */
must_check struct error *parse_size(const char *text, uint64_t *bytes);

/* Sets the one that the unit stands for, and the other to 0. */
must_check struct error *parse_duration_or_size(const char *text, uint64_t *ns, uint64_t *bytes);

/* `10%` or `10 %`, as a fraction. */
must_check struct error *parse_share(const char *text, double *share);

/* `1000` or `1,000`, above 0. */
must_check struct error *parse_count(const char *text, uint64_t *count);

/* Whether a shell has split one quantity into these two words, as it does with `5 ms`. */
bool is_split_quantity(const char *first, const char *second);
