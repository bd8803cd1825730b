/* Reads the threads' chunks into the nesting, and gives them back. Each function that returns a
 * number gives that of the events that it read. */
#pragma once

#include "record/drain/tasks.h"

/* A thread that has so many at a time is busy. */
#define BUSY_EVENTS (LARGE_CHUNK_SIZE / RAW_EVENT_SIZE)

/* Every thread's events so far. Those that concern other threads are taken only from before
 * `round_tick`. */
uint64_t reading_take_all(struct tasks *tasks, uint64_t round_tick);

/* One thread's. A pool stops at an event that concerns others, and sets `has_met_special`. */
uint64_t reading_take_task(struct tasks *tasks, struct task *task);

/* Writes the encoder's block, which it compresses out of turn. */
void reading_flush(struct nesting *nesting);

/* Wakes the threads that wait for room, and naps unless `hungry` has changed from `bell`. */
void reading_rest(struct shared *shared, uint32_t bell, uint64_t most_ns);

/* Moves the coarse clock on. */
void reading_tick(struct shared *shared);

void reading_free_chunk(struct shared *shared, uint32_t chunk);
