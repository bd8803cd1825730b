/* --tracy and its companions, for any command that writes or reads a trace. Without --tracy, the
 * functions do nothing. A recorder calls listen, follower and finish. */
#pragma once

#include "cli/options/command.h"
#include "trace/follower.h"
#include "tracy/server.h"

/* Starts zeroed. */
struct tracy_option {
    struct trace_follower follower;
    const char *address;   /* "" for the default; NULL without --tracy */
    const char *broadcast; /* the release to announce, or "" for the newest */
    uint64_t least_ns;
    bool is_unattended; /* it has no terminal, and may record many times */

    struct tracy_server *server;
    bool has_trace;
    VECTOR(struct tracy_server *) running; /* for recordings that have ended */
};

/* For a command whose settings, of this type, have a member `struct tracy_option tracy`. */
// clang-format off
#define TRACY_OPTIONS(type)                                                                        \
    {"tracy", 0, OPTION_OPTIONAL, offsetof(type, tracy.address), "ADDR:PORT",                      \
     .help = "serve the calls to the Tracy profiler (default: 127.0.0.1:8086)"},                   \
    {"min-time", 0, OPTION_DURATION, offsetof(type, tracy.least_ns), "T",                          \
     .help = "send Tracy only the calls that took this long, such as 10us"},                       \
    {"tracy-broadcast", 0, OPTION_OPTIONAL, offsetof(type, tracy.broadcast), "RELEASE",            \
     .help = "appear in the list of Tracy's start window, for this release (default: the newest)"}
// clang-format on

/* The faults in how the options were used. Listening checks them too. */
must_check struct error *tracy_option_check(const struct tracy_option *option);

/* Before the program starts, which does not inherit the socket. `output` is the trace's path. */
must_check struct error *tracy_option_listen(struct tracy_option *option, const char *output);

/* For a recorder to start once the trace's header is written, and after any fork, since that starts
 * a thread. NULL without --tracy. */
struct trace_follower *tracy_option_follower(struct tracy_option *option);

/* Once the trace is closed: if it `is_recorded`, serves until a viewer has all, or Ctrl-C. Frees.
 */
void tracy_option_finish(struct tracy_option *option, bool is_recorded);

/* Instead of finishing, if it `is_unattended`: returns at once, ready to listen again. The second
 * waits for all that were left running: a minute for a first viewer, and until each has all. */
void tracy_option_leave_running(struct tracy_option *option);
void tracy_option_await_all(struct tracy_option *option);

/* Instead of all those, for a saved trace. */
must_check struct error *tracy_option_serve(struct tracy_option *option, struct trace *trace,
                                            const struct selection *selection);
