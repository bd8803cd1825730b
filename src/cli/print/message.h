/* What fluoro says on stderr when something is wrong. Any text is safe to pass. */
#pragma once

#include "base/error.h"

/* Prints `fluoro: CAUSE`, then each line of the hint indented, and frees the error. */
void print_error(struct error *error);

/* Prints `fluoro: warning: TEXT`. */
void print_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* EXIT_SUCCESS for NULL. Otherwise prints and frees the error, and gives EXIT_FAILURE. */
int exit_status_of(struct error *error);
