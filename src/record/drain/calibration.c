#include "record/drain/calibration.h"

#include <string.h>

#include "agent/protocol.h"
#include "base/memory.h"

#define FS_IN_PS 1000

void calibration_add(struct calibration *calibration, uint64_t cycles)
{
    if (calibration->offered++ % (1ULL << calibration->thinnings))
        return;
    calibration->samples[calibration->count++] = cycles;
    if (calibration->count < CALIBRATION_MOST_SAMPLES)
        return;
    calibration->count /= 2;
    calibration->thinnings++;
    for (size_t i = 0; i < calibration->count; i++)
        calibration->samples[i] = calibration->samples[2 * i];
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void calibration_result(const struct calibration *calibration, const struct timebase *timebase,
                        struct trace_clock *clock)
{
    uint64_t sorted[CALIBRATION_MOST_SAMPLES];
    memcpy(sorted, calibration->samples, sizeof sorted);
    qsort(sorted, calibration->count, sizeof *sorted, by_value);
    uint64_t median = calibration->count ? sorted[(calibration->count - 1) / 2] : 0;
    /* Between any two readings of the clock lies one probe's worth of code. */
    clock->inner_ps = clock->outer_ps = (unsigned __int128)median * clock->tick_fs /
                                        (timebase->cycles_per_tick * COST_SAMPLE_EVENTS * FS_IN_PS);
}
