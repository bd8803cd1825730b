/* The recorder that libfluoro starts for a program that records itself. It lasts as long as that
 * program, through any number of recordings. */
#pragma once

#include "base/error.h"
#include "trace/follower.h"
#include "trace/writer.h"

/* Called before each recording, which an error prevents. `tracy` is the address to serve Tracy at,
 * or NULL. */
typedef struct error *host_preparer(void *context, const char *tracy, const char *output,
                                    struct trace_follower **follower);

/* `end` is called once a prepared recording is closed, or has failed to start. Returns when the
 * program has ended. */
must_check struct error *host_serve(host_preparer *prepare, void (*end)(void *context),
                                    void *context, struct trace_appendix *appendix);
