/* Carries stepped blocks to the trace among their thread's own events, so that they nest and keep
 * their order. While a thread is stopped outside the agent, the recorder writes in its place. */
#pragma once

#include "agent/protocol.h"
#include "trace/payload.h"

/* Start with the first two. */
struct step_feed {
    struct shared *shared;
    int tid;
    uint32_t channel;   /* 0 until it is found */
    uint64_t key;       /* of the function that the rest is of */
    uint32_t added;     /* instructions, since the last flush */
    uint64_t since;     /* the cycles from here on have gone to stepping */
    buffer blob;        /* for the ranges that are finished */
    int64_t start, end; /* of the range that is not, from the function's address */
};

void step_feed_add(struct step_feed *feed, uint64_t key, int64_t offset, uint32_t size);
void step_feed_flush(struct step_feed *feed);
/* The time since the last flush was the program's own. */
void step_feed_start_pause(struct step_feed *feed);
void step_feed_free(struct step_feed *feed);
