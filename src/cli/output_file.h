/* A file that appears whole or not at all, so that a failure never costs the one it replaces. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct output_file {
    int fd;
    char *path;        /* where it will be, with symbolic links followed */
    bool is_replacing; /* false for a pipe or a device, which are written directly */
    char *temporary;   /* its name until then, where the file system needs one */
};

must_check struct error *output_file_open(const char *path, struct output_file *file);

/* Puts the file in its place, unless there is an `error`. Returns that error, or its own. */
must_check struct error *output_file_close(struct output_file *file, struct error *error);
