/* The cycle counter that probes read.
 *
 * A port needs one that runs at a fixed rate, and reads the same on every processor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Not earlier than any load before it, nor later than any after it. */
uint64_t cycles_now(void);

/* How many cycles the counter moves at once: 1, or more on processors that update it seldom. */
uint64_t cycles_tick(void);
