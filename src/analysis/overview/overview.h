/* A whole trace at several levels of detail. Each block has a tile, and each four tiles of one tier
 * have a coarser one in the next. It can be read while it grows from the start of the trace. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "analysis/overview/stitch.h"
#include "analysis/profile.h"

enum {
    TIER_BITS = 2,
    TIER_COUNT = 16,
};

struct overview {
    const struct trace *trace;
    atomic_bool is_whole; /* from then on nothing changes, and the lock isn't needed */
    atomic_size_t blocks_done;
    pthread_mutex_t lock; /* guards the rest */
    struct stitch stitch;
    VECTOR(struct block_digest) digests;
    VECTOR(struct tile) tiers[TIER_COUNT];
    VECTOR(void *) storage;
};

void overview_init(struct overview *overview, const struct trace *trace);

/* Reads every block on all processors, unless the cache has their digests. */
void overview_build(struct overview *overview, struct progress *progress);

/* For overview_build. The bytes must outlive the overview. */
void overview_add(struct overview *overview, struct cursor digest);

void overview_free(struct overview *overview);

/* A trace that starts at a bookmark, for one walk on any thread. It owns no memory. */
struct excerpt {
    struct trace trace;
    struct event_block lead_in;
};

/* A walk of `selection` then sees the same frames and times as in the whole trace. The overview
 * must be whole. */
void excerpt_open(struct excerpt *excerpt, const struct overview *overview,
                  const struct selection *selection);

/* Gives what profile_build would, with the help of all that the cache has of the trace. */
must_check struct error *profile_by_shortcut(struct trace *trace, const struct selection *selection,
                                             struct progress *progress, struct profile *profile);
