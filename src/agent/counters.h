/* How a thread counts calls and blocks, and how it decides whether to time a call.
 *
 * A counter must cost no register, so it lies at a fixed distance from the thread's channel.
 * Counters therefore form rows, each as long as the array of channels. The roomy channels lie far
 * enough apart for each to have a stretch of every row to itself. The others overlap, so their
 * counters are never written.
 *
 * A stub adds to a counter only while its top bit is set, and else asks the agent. That either
 * times the call, or counts it by a MARK_COUNT and then sets the bit. So each call is in one event
 * or in one counter, the recorder hears of every counter in use, and it can have calls timed again
 * by clearing bits. No thread waits for any of that.
 *
 * An exit is reported only at or above the channel's `watch`, which no open timed call lies below.
 * So a call that was timed at its entry is timed to its end, whatever has changed meanwhile. */
#pragma once

#include "agent/protocol.h"

#define COUNTER_STATE_AT 7 /* the top byte */
#define COUNTER_IS_ON 0x80

/* A function's verdict starts at 0, and rises with each call that is timed without credit. */
#define VERDICT_COUNTED 16 /* timed only in a burst */
#define VERDICT_LONG 17    /* its calls are long enough to need no credit */
#define VERDICT_NEVER 18   /* not even in a burst */

#ifndef __ASSEMBLER__

/* A function's counter has its number. Those of blocks start here. */
#define FIRST_BLOCK_COUNTER SITE_MOST_NUMBERS

#define COUNTER_VALUE_MASK ((1ULL << 8 * COUNTER_STATE_AT) - 1)
#define COUNTERS_PER_ROW (ROOMY_CHANNEL_SPACING * sizeof(struct channel) / sizeof(uint64_t))
#define COUNTER_ROW_SIZE (CHANNEL_COUNT * sizeof(struct channel))

/* How many counters of each sort have a place in the rows, which follow the struct shared. */
struct counter_layout {
    uint32_t functions, blocks;
};

static inline size_t counter_rows_size(struct counter_layout layout)
{
    return (layout.functions + layout.blocks + COUNTERS_PER_ROW - 1) / COUNTERS_PER_ROW *
           COUNTER_ROW_SIZE;
}

/* From the channel. 0 for a counter that has no place, so that each count is an event. */
static inline uint32_t counter_offset(struct counter_layout layout, uint32_t counter)
{
    bool is_of_block = counter >= FIRST_BLOCK_COUNTER;
    uint32_t place = is_of_block ? counter - FIRST_BLOCK_COUNTER : counter;
    if (place >= (is_of_block ? layout.blocks : layout.functions))
        return 0;
    place += is_of_block ? layout.functions : 0;
    return sizeof(struct shared) - offsetof(struct shared, channels) +
           place / COUNTERS_PER_ROW * COUNTER_ROW_SIZE +
           place % COUNTERS_PER_ROW * sizeof(uint64_t);
}

/* For a new thread. */
static inline void channel_start_counting(struct shared *shared, struct channel *channel)
{
    channel->watch = 0;
    channel->where = 0;
    channel->burst = 0;
    channel->credit = shared->first_credit;
    channel->counter_state = channel_is_roomy(channel - shared->channels) ? COUNTER_IS_ON : 0;
}

#endif
