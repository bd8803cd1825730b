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
    /* Of one that is claimed. */
    const char *magic;
    int claim;
    bool has_moved_older, has_moved_oldest;
};

#define NO_OUTPUT_FILE ((struct output_file){.fd = -1, .claim = -1})

must_check struct error *output_file_open(const char *path, struct output_file *file);

/* The same for a trace, which is private, and starts with `magic`. Until it is closed, no other can
 * claim the name: that gives EBUSY. Its commit keeps an older trace as PATH.old, and destroys
 * nothing but traces. */
must_check struct error *output_file_claim(const char *path, const char *magic,
                                           struct output_file *file);
bool output_file_is_claimed(const char *path);

/* Puts the file in its place; it can still be written to. Does nothing the second time. */
must_check struct error *output_file_commit(struct output_file *file);

/* If the commit has moved older traces, puts them back, and this one at PATH.new. Returns whether
 * `path` has changed. */
bool output_file_step_aside(struct output_file *file);

/* Discards the file unless it was committed. */
void output_file_close(struct output_file *file);

enum contents {
    CONTENTS_NONE, /* it is empty, or no regular file */
    CONTENTS_MATCH,
    CONTENTS_OTHER,
};

enum contents file_contents(const char *path, const char *magic);
