/* Sorts the kernel's records by thread, and puts them on the recording's clock. For the drain. */
#pragma once

#include "source/kernel/kernel.h"
#include "source/kernel/naming.h"
#include "source/kernel/records.h"
#include "source/timebase.h"

struct stack_copy {
    struct frame_registers registers;
    size_t size;
    uint8_t bytes[]; /* from the stack pointer up */
};

struct waiting_record {
    uint64_t ns;
    union {
        uint64_t *stack; /* a sample's addresses */
        struct stack_copy *copy;
    };
    uint32_t number;
    uint32_t serial; /* keeps the order where the clock is too coarse to */
    enum kernel_record_kind kind;
};

enum open_call {
    OPEN_CALL_NONE,
    OPEN_CALL_SHOWN,
    OPEN_CALL_OWN, /* the agent's */
};

/* One thread's records that are not in the trace yet, and where those before left it. */
struct kernel_track {
    VECTOR(struct waiting_record) records; /* from `first` on, in the order of time */
    size_t first;
    uint64_t preempted_ns; /* since when it is, or 0 */
    uint64_t last_copy_ns; /* of the latest copy of its stack */
    uint32_t tid;
    bool is_listed_by_tid; /* until another thread takes the id */
    /* During a poll: whether records came out of order, and the least time among those. */
    bool is_disordered;
    uint64_t disorder_ns;

    bool has_run, is_off_processor, is_stepped;
    uint32_t processor;
    enum open_call call;
};

typedef VECTOR(struct kernel_track *) track_list;

struct kernel_feed {
    struct source source;
    struct perf *perf;
    struct kernel_names names;
    bool follows[PERF_SOURCE_SYSTEM_CALLS + 1];
    bool is_detailed, is_announced;
    pthread_t loader; /* has `names` and the errors while `is_loading` */
    bool is_loading;
    struct error *unnamed, *codeless; /* to note, once there are samples */

    pthread_mutex_t lock; /* guards `posted` */
    VECTOR(struct kernel_record) posted;
    atomic_bool has_posted;

    struct map by_tid;
    track_list unclaimed, disordered;
    size_t claimed_count;
    uint32_t serial;
    uint64_t round_ns, swept_ns;
    bool is_sweeping; /* this round also looks at the records of idle threads */
    buffer scratch;

    /* The rate is taken over the last second or two, and applied from the latest pair. */
    struct clock_pair oldest, older, latest;
    uint64_t cycles_per_ns; /* times 2^32 */

    /* Records that found no room: as the rings have told, and as the events have counted. */
    uint64_t overflowed, counted_lost;
    uint64_t gaps, lost_stacks;
    struct kernel_totals *totals; /* of what is in the trace */
};

/* Takes in the records so far, and returns how many. Accepts NULL. */
uint64_t kernel_feed_poll(struct kernel_feed *feed);

/* After each reading of all threads: forgets the records of those that nobody traces. Accepts NULL.
 */
void kernel_feed_end_round(struct kernel_feed *feed);

/* Gives one record to its thread, as polling does. */
void kernel_feed_add(struct kernel_feed *feed, const struct kernel_record *record);

/* The track of the thread that has been `tid` since `tick`. */
struct kernel_track *kernel_feed_claim(struct kernel_feed *feed, const struct timebase *timebase,
                                       uint32_t tid, uint64_t tick);
/* It stays valid for this round. What is left in it may be for the next thread of that id. */
void kernel_feed_unclaim(struct kernel_feed *feed, struct kernel_track *track);

/* Losses that no track has brought into the trace. */
uint64_t kernel_feed_unplaced_losses(const struct kernel_feed *feed);

static inline uint64_t kernel_feed_tick(const struct kernel_feed *feed,
                                        const struct timebase *timebase, uint64_t ns)
{
    __int128 cycles = (__int128)(int64_t)(ns - feed->latest.ns) * feed->cycles_per_ns >> 32;
    return timebase_tick(timebase, feed->latest.cycles + (uint64_t)cycles);
}

/* The oldest, or NULL. */
static inline const struct waiting_record *track_peek(const struct kernel_track *track)
{
    return track->first < track->records.count ? &track->records.items[track->first] : NULL;
}

void track_drop_oldest(struct kernel_track *track);
