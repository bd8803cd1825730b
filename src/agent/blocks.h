/* What the probes of a timed function's basic blocks leave in the shared memory.
 *
 * A thread's channel holds a block log: the block that it arrived at, its origin, and a
 * bit for each edge since. The block log is sent as one event when it is full, and before anything
 * else that could make an event: a call, an exit, a signal. That event's 12 bytes are the block log
 * and its origin, and the number in its site is the block that the thread is in, or 0. Blocks are
 * numbered from 1. With no origin, the bits go on from the frame's last block log.
 */
#pragma once

#include "agent/protocol.h"

/* The complement of a block log is a 1, and then its bits, the oldest first. */
#define BLOCK_LOG_EMPTY (-2)
#define SITE_OF_UNKNOWN_BLOCK_LOG 3

#ifndef __ASSEMBLER__

_Static_assert(SITE_OF_UNKNOWN_BLOCK_LOG == SITE(SITE_BLOCK_LOG, 0), "the assembly relies on it");
_Static_assert(offsetof(struct channel, block_log) == CHANNEL_BLOCK_LOG,
               "the assembly relies on it");
_Static_assert(offsetof(struct channel, origin) == CHANNEL_ORIGIN, "the assembly relies on it");

/* A signal handler sent the thread somewhere, and its bits mean nothing until it next arrives. */
#define ORIGIN_LOST UINT32_MAX

static inline bool channel_has_block_log(const struct channel *channel)
{
    return channel->origin || channel->block_log != (uint64_t)BLOCK_LOG_EMPTY;
}

#endif
