/* How a recorder tells someone who reads its trace as it grows. */
#pragma once

#include <stdbool.h>

/* Meant as the first member of the follower's own state. */
struct trace_follower {
    /* Called once the header is written to `fd`, and after any fork, so that it may start a thread.
     * From then on the recorder should write out its events many times a second. */
    void (*start)(struct trace_follower *self, int fd);
    /* Set by a recorder that got SIGTERM or SIGHUP: nobody is there to end a further wait. */
    bool was_told_to_end;
};
