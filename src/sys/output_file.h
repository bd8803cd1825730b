/* A file that appears whole or not at all, so that a failure never costs the one it replaces.
 *
 * A port must keep the descriptor usable across the commit. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct output_file {
    int fd;
    char *path;        /* where it will be, with symbolic links followed */
    bool is_replacing; /* until it is committed; a pipe or a device is written directly */
    char *temporary;   /* its name until then, where the file system needs one */
};

must_check struct error *output_file_open(const char *path, bool is_private,
                                          struct output_file *file);

/* Puts the file in its place; it can still be written to. With `keeps_older`, the file that was
 * there becomes PATH.old. Does nothing the second time. */
must_check struct error *output_file_commit(struct output_file *file, bool keeps_older);

/* Tells others, for as long as it is open, that it is being written. */
void output_file_claim(const struct output_file *file);
bool output_file_is_claimed(const char *path);

/* Discards the file unless it was committed. */
void output_file_close(struct output_file *file);
