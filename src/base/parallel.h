/* Spreads independent jobs over the processors. */
#pragma once

#include <stddef.h>

/* Calls `job(context, index)` once for each index below `count`, and returns when all are done. */
void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context);

/* The most threads that it uses. */
size_t parallel_workers(void);
