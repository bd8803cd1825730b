/* The recorder that libfluoro starts for a program that records itself. It lasts as long as that
 * program, through any number of recordings. */
#pragma once

#include "base/error.h"

/* What else the command does with a recording, such as serving it to a viewer. */
struct host_extras {
    /* Before the file is made, so that an error here costs nothing. `tracy` may be NULL. */
    struct error *(*prepare)(void *context, const char *tracy);
    /* `path` is NULL if the file couldn't be made. */
    void (*begin)(void *context, const char *path);
    void (*end)(void *context);
    void *context;
};

/* Returns when the program has ended. */
must_check struct error *host_serve(const struct host_extras *extras);
