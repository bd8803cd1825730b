/* What probes cost, from the samples that traced threads take of themselves all through a
 * recording. The cost moves with the core's speed, its neighbours and the memory between it and the
 * recorder, so a measurement anywhere else, or only at the start, is several nanoseconds off. */
#pragma once

#include "source/timebase.h"

/* Samples are thinned out when there are this many, so that they stay spread over the run. */
#define CALIBRATION_MOST_SAMPLES 512

/* Zeroed memory is one with no samples. */
struct calibration {
    uint64_t samples[CALIBRATION_MOST_SAMPLES]; /* each the cycles of COST_SAMPLE_EVENTS events */
    uint64_t count, offered;
    unsigned thinnings;
};

void calibration_add(struct calibration *calibration, uint64_t cycles);

/* Fills in the probes' costs, from the median sample. The tick's length must be set. */
void calibration_result(const struct calibration *calibration, const struct timebase *timebase,
                        struct trace_clock *clock);
