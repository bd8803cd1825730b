/* The best estimate of each function's times in the untraced run, from events and samples. */
#pragma once

#include "analysis/innermost.h"
#include "base/keyed.h"

struct estimate {
    struct time_split self, total;
    double variance;  /* of its self time */
    uint64_t samples; /* of work, in its own code */
};

/* Starts zeroed. Memory grows with the pairs of functions that are on one stack. */
struct estimator {
    struct evidence evidence;
    VECTOR(struct innermost_time) times; /* by 1 + function */
    KEYED(struct sighting) sightings;
    uint64_t samples;
    VECTOR(uint64_t) latest; /* by function: the number of the last sample that it was in */
    struct sample_path path;
};

/* For one that has a share. */
void estimator_add_sample(struct estimator *estimator, const struct trace *trace,
                          const struct sample *sample, struct open_calls calls);

/* For the caller to fill in what was `measured` and the `total`, and later to read the result. */
struct innermost_time *estimator_time_of(struct estimator *estimator, uint32_t function);

/* The evidence must be finished. Returns one for each of `count` functions, for the caller to free.
 */
struct estimate *estimator_solve(struct estimator *estimator, size_t count);

/* Leaves it as it started. */
void estimator_free(struct estimator *estimator);
