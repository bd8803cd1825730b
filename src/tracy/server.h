/* Serves a trace to Tracy viewers, each from its start and at its own pace.
 *
 * It only ever reads the trace's file, also while that is being recorded. So no viewer can hold up
 * the recorder or the program, and it takes no memory for a viewer to be behind. */
#pragma once

#include "tracy/network.h"
#include "tracy/source.h"

/* With its statistics. */
#define TRACY_BYTES_PER_ZONE 41

enum tracy_news_kind {
    NEWS_MISMATCH,  /* a viewer of protocol `version` was refused */
    NEWS_RUBBISH,   /* a peer was dropped; said once */
    NEWS_TOO_LARGE, /* there are `zones`, or more; said once */
    NEWS_LEFT,      /* a viewer went before it had all */
    NEWS_SERVED,    /* one has all: `zones`, but for `left_out` */
};

struct tracy_news {
    enum tracy_news_kind kind;
    uint32_t version;
    uint64_t zones;
    struct tracy_left_out left_out;
};

struct tracy_options {
    struct tracy_address address;
    const struct tracy_protocol *announced; /* NULL to broadcast nothing */
    struct selection selection;
    uint64_t least_ns;
    bool hands_over; /* once its recording has ended, it gives its address to the next that asks */
    /* Called by whichever thread is serving. */
    void (*tell)(const struct tracy_news *news);
};

struct tracy_server;

/* Listens from now on. A viewer waits until there is a trace. */
must_check struct error *tracy_server_open(const struct tracy_options *options,
                                           struct tracy_server **out);
/* Accepts NULL. */
void tracy_server_close(struct tracy_server *server);

const struct tracy_address *tracy_server_address(const struct tracy_server *server);

/* Serves the trace that is being written to `fd`, on a thread that gives way to all others and
 * takes no signal. */
must_check struct error *tracy_server_follow(struct tracy_server *server, int fd);
/* Ends that thread, once the trace is written. Viewers stay, for tracy_server_run. */
void tracy_server_stop_following(struct tracy_server *server);

/* Or lets the thread go on once the trace is written, until it is done. */
void tracy_server_go_on_alone(struct tracy_server *server);
bool tracy_server_is_over(const struct tracy_server *server);
/* Waits for that. From the monotonic time `closing_ns` on, no more viewers are let in. */
void tracy_server_await(struct tracy_server *server, uint64_t closing_ns);

/* Instead of following. The trace stays the caller's. */
void tracy_server_use(struct tracy_server *server, struct trace *trace);

enum tracy_state {
    TRACY_WAITING, /* for a viewer */
    TRACY_SERVING,
    TRACY_DONE, /* a viewer has all; or it left a recording, of its own accord */
};

enum tracy_state tracy_server_state(const struct tracy_server *server);

/* Serves until it is done, or `stop_fd` can be read. Returns whether it is done. */
bool tracy_server_run(struct tracy_server *server, int stop_fd);
