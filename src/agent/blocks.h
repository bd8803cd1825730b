/* What the probes of basic blocks, and probes that only count, leave in the shared memory.
 *
 * In order. A thread's channel holds a block log: the block that it arrived at, its origin, and a
 * bit for each edge since. The block log is sent as one event when it is full, and before anything
 * else that could make an event: a call, an exit, a signal. That event's 12 bytes are the block log
 * and its origin, and the number in its site is the block that the thread is in, or 0. Blocks are
 * numbered from 1. With no origin, the bits go on from the frame's last block log.
 *
 * Counts alone. A counter must cost one instruction and no register, so it lies at a fixed distance
 * from the thread's channel. Counters therefore form rows, each as long as the array of channels.
 * Only a few channels of the array's first half are used, far enough apart for each to have a
 * stretch of every row to itself. Those of the second half overlap, so their counters stay
 * negative, which sends their probes to the agent, and it adds to a total that all threads share.
 */
#pragma once

#include "agent/protocol.h"

/* The complement of a block log is a 1, and then its bits, the oldest first. */
#define BLOCK_LOG_EMPTY (-2)
/* A counter of a thread's own counts down from a number with this top byte. */
#define OWN_COUNTER_TOP 0x3f
#define SITE_OF_UNKNOWN_BLOCK_LOG 3

#ifndef __ASSEMBLER__

_Static_assert(SITE_OF_UNKNOWN_BLOCK_LOG == SITE(SITE_BLOCK_LOG, 0), "the assembly relies on it");
_Static_assert(offsetof(struct channel, block_log) == CHANNEL_BLOCK_LOG,
               "the assembly relies on it");
_Static_assert(offsetof(struct channel, origin) == CHANNEL_ORIGIN, "the assembly relies on it");

/* A signal handler sent the thread somewhere, and its bits mean nothing until it next arrives. */
#define ORIGIN_LOST UINT32_MAX

#define OWN_COUNTER_START (((OWN_COUNTER_TOP + 1LL) << 56) - 1)
#define FIRST_CROWDED_CHANNEL (CHANNEL_COUNT / 2)
/* A program may limit its address space, so counters take only 48 MiB of it. That is room for 31
 * threads to have 65,536 of their own. */
#define ROOMY_CHANNEL_SPACING 256
#define COUNTER_ROWS 16
#define COUNTERS_PER_ROW (ROOMY_CHANNEL_SPACING * sizeof(struct channel) / sizeof(int64_t))
#define COUNTER_ROW_SIZE (CHANNEL_COUNT * sizeof(struct channel))
#define OWN_COUNTERS (COUNTER_ROWS * COUNTERS_PER_ROW)
#define MOST_COUNTERS (1U << 21)

/* It follows the struct shared. */
struct counters {
    _Atomic uint64_t totals[MOST_COUNTERS];
    uint8_t rows[COUNTER_ROWS][COUNTER_ROW_SIZE];
    int64_t of_last_channel[COUNTERS_PER_ROW];
};

#define FIRST_COUNTER_OFFSET                                                                       \
    (sizeof(struct shared) + offsetof(struct counters, rows) - offsetof(struct shared, channels))

static inline struct counters *counters_of(struct shared *shared)
{
    return (struct counters *)(shared + 1);
}

/* From the channel. */
static inline uint32_t counter_offset(uint32_t number)
{
    return FIRST_COUNTER_OFFSET + number / COUNTERS_PER_ROW * COUNTER_ROW_SIZE +
           number % COUNTERS_PER_ROW * sizeof(int64_t);
}

static inline uint32_t counter_number(uint32_t offset)
{
    offset -= FIRST_COUNTER_OFFSET;
    return offset / COUNTER_ROW_SIZE * COUNTERS_PER_ROW +
           offset % COUNTER_ROW_SIZE / sizeof(int64_t);
}

static inline bool channel_is_roomy(uint64_t number)
{
    return number && number < FIRST_CROWDED_CHANNEL && number % ROOMY_CHANNEL_SPACING == 0;
}

static inline bool channel_has_block_log(const struct channel *channel)
{
    return channel->origin || channel->block_log != (uint64_t)BLOCK_LOG_EMPTY;
}

#endif
