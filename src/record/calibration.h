/* Measures what probes cost on this machine, by running the agent's own routine from real stubs. It
 * is sampled all through a recording, since the cost moves with the processor's speed and load. */
#pragma once

#include "record/timebase.h"

struct calibration;

/* Takes over the calling thread's thread register; only that thread may sample. NULL where we may
 * not run code of our own making. The other functions accept that. */
struct calibration *calibration_open(void);
void calibration_close(struct calibration *calibration);

/* Takes about 20 microseconds. */
void calibration_sample(struct calibration *calibration);

/* Fills in the probes' costs, as the median of the samples. The step's length must be set. */
void calibration_result(const struct calibration *calibration, const struct timebase *timebase,
                        struct trace_clock *clock);
