/* Drains on several threads at once, in shifts, when one doesn't keep up.
 *
 * In a shift each traced thread belongs to one of the pool, who has an encoder of its own. They
 * take turns with everything else, but not for the three things that take the time: nesting plain
 * calls, compressing, and giving chunks back. Every block is written when a shift begins and ends,
 * and a shift ends at an event that concerns two threads, so the file's order holds. */
#pragma once

#include "record/drain/tasks.h"

struct pool;

struct pool *pool_new(void);
void pool_free(struct pool *pool);

/* Works one shift, unless the last round shows that it wouldn't help. */
void pool_help(struct pool *pool, struct tasks *tasks);
