/* What the probes of basic blocks, and probes that only count, leave in the shared memory.
 *
 * In order. A thread's slot holds a trail: the block that it arrived at, its origin, and a bit for
 * each edge since. The trail is sent as one event when it is full, and before anything else that
 * could make an event: a call, an exit, a signal. That event's 12 bytes are the trail and its
 * origin, and the number in its site is the block that the thread is in, or 0. Blocks are numbered
 * from 1. With no origin, the bits go on from the frame's last trail.
 *
 * Counts alone. A counter must cost one instruction and no register, so it lies at a fixed distance
 * from the thread's slot. Counters therefore form rows, each as long as the array of slots. Only a
 * few slots of the array's first half are used, far enough apart for each to have a stretch of
 * every row to itself. Those of the second half overlap, so their counters stay negative, which
 * sends their probes to the agent, and it adds to a total that all threads share. */
#pragma once

#include "agent/protocol.h"

/* The complement of a trail is a 1, and then its bits, the oldest first. */
#define TRAIL_EMPTY (-2)
/* A counter of a thread's own counts down from a number with this top byte. */
#define OWN_COUNTER_TOP 0x3f
#define SITE_OF_UNKNOWN_TRAIL 3

#ifndef __ASSEMBLER__

_Static_assert(SITE_OF_UNKNOWN_TRAIL == SITE(SITE_TRAIL, 0), "the assembly relies on it");
_Static_assert(offsetof(struct slot, trail) == SLOT_TRAIL, "the assembly relies on it");
_Static_assert(offsetof(struct slot, origin) == SLOT_ORIGIN, "the assembly relies on it");

/* A signal handler sent the thread somewhere, and its bits mean nothing until it next arrives. */
#define ORIGIN_LOST UINT32_MAX

#define OWN_COUNTER_START (((OWN_COUNTER_TOP + 1LL) << 56) - 1)
#define FIRST_CROWDED_SLOT (SLOT_COUNT / 2)
/* A program may limit its address space, so counters take only 48 MiB of it. That is room for 31
 * threads to have 65,536 of their own. */
#define ROOMY_SLOT_SPACING 256
#define COUNTER_ROWS 16
#define COUNTERS_PER_ROW (ROOMY_SLOT_SPACING * sizeof(struct slot) / sizeof(int64_t))
#define COUNTER_ROW_SIZE (SLOT_COUNT * sizeof(struct slot))
#define OWN_COUNTERS (COUNTER_ROWS * COUNTERS_PER_ROW)
#define MOST_COUNTERS (1U << 21)

/* It follows the struct shared. */
struct counters {
    _Atomic uint64_t totals[MOST_COUNTERS];
    uint8_t rows[COUNTER_ROWS][COUNTER_ROW_SIZE];
    int64_t of_last_slot[COUNTERS_PER_ROW];
};

#define FIRST_COUNTER_OFFSET                                                                       \
    (sizeof(struct shared) + offsetof(struct counters, rows) - offsetof(struct shared, slots))

static inline struct counters *counters_of(struct shared *shared)
{
    return (struct counters *)(shared + 1);
}

/* From the slot. */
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

static inline bool slot_is_roomy(uint64_t number)
{
    return number && number < FIRST_CROWDED_SLOT && number % ROOMY_SLOT_SPACING == 0;
}

static inline bool slot_has_trail(const struct slot *slot)
{
    return slot->origin || slot->trail != (uint64_t)TRAIL_EMPTY;
}

#endif
