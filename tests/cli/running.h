/* Runs the fluoro program on a trace that a test has made. */
#pragma once

#include "support/recording.h"

struct outcome {
    int status;
    char *out, *errors;
};

void outcome_free(struct outcome *outcome);

#define auto_outcome cleanup_with(outcome_free)

/* All of a file, for the caller to free. */
char *text_in(int fd);

/* The words of `line` are split at spaces, and the trace follows them. */
struct outcome run(const struct recording *recording, const char *line);

/* `out` and `errors` are parts of what it must print. */
void assert_says(const struct recording *recording, const char *line, int status, const char *out,
                 const char *errors);

/* It must succeed, and print exactly this. */
void assert_prints(const struct recording *recording, const char *line, const char *expected);
