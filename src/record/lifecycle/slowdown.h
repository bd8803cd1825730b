/* What a recording cost its program, in the CPU time of the threads that worked. */
#pragma once

#include "record/lifecycle/record.h"

struct measured_slowdown {
    uint64_t untraced_ns; /* 0 if there were no samples to tell */
    /* In probes and in being sampled; held, waiting for the recorder, or kept off a processor by
     * it. */
    uint64_t added_ns;
};

struct measured_slowdown slowdown_measure(const struct record_result *result);
