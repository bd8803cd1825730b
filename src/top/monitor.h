/* Records a process into a pipe, tallies what comes out, and sends a snapshot each interval.
 *
 * It is meant for a process of its own, and moves that out of the terminal's reach. So the traced
 * program never waits for a display that is slow or stopped, and is left in good order however the
 * display ends. */
#pragma once

#include "record/lifecycle/record.h"

/* How long a launched program has to end after SIGTERM. */
#define MONITOR_GRACE_SECONDS 5

struct monitor_options {
    struct record_options record; /* its output and callbacks are set here */
    uint64_t interval_ns;
    bool keeps_terminal_clear; /* of a launched program's input and output */
    /* A stream socket. A byte on it, or its end, asks to detach or to end the launched program. A
     * second byte kills that program and this process. */
    int socket;
};

/* Returns once the last snapshot is sent, which holds any error. */
void monitor_run(struct monitor_options *options);

/* Appends what can be read at once. False at the end of the file. */
bool read_some(int fd, buffer *into);
