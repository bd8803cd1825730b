/* The trace's file. It is written under another name until the recording is known to be a real one,
 * so that a failed start replaces nothing. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct output {
    int fd;
    char *path;
    char *draft; /* NULL once it has its name, and for a device or a pipe */
};

must_check struct error *output_open(const char *path, struct output *output);

/* Gives the file its name, and keeps the one that had it as PATH.old. Does nothing the second time.
 */
must_check struct error *output_commit(struct output *output);

/* Removes the file unless it was committed. */
void output_close(struct output *output);
