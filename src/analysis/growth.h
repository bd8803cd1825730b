/* By how much a program's time grew between two sets of runs, and how sure that is. */
#pragma once

#include "analysis/comparison.h"

enum measure {
    MEASURE_CPU,
    MEASURE_WITH_WAITING, /* but still without the time that others had the processor */
    MEASURE_CALLS,
};

/* One run. All but the first two are shares of `ns`. */
struct run_figures {
    double calls, ns;
    double deviation;  /* from another run of the same build, as far as this one can tell */
    double crowding;   /* the part of that which comes from a busy machine */
    double coarseness; /* and that from too few samples, which alike runs don't disprove */
    double probes;     /* their cost, which has been taken out */
    bool has_waiting;  /* also where it was not asked for, but can't be told from work */
};

typedef VECTOR(struct run_figures) run_list;

/* `watched` is by function: those whose calls count, with all beneath them. NULL for everything. */
struct run_figures run_figures_of(const struct trace *trace, const struct profile *profile,
                                  const bool *watched, enum measure measure);

static inline double run_value(const struct run_figures *run, enum measure measure)
{
    return measure == MEASURE_CALLS ? run->calls : run->ns;
}

struct time_growth {
    double values[SIDES]; /* typical of each side */
    double share;         /* of the value before */
    double noise;         /* the growth that chance exceeds in one check of forty */
};

/* Each side has at least one run. */
struct time_growth growth_between(const run_list runs[SIDES], enum measure measure);

enum verdict {
    VERDICT_PASSED,
    VERDICT_FAILED,
    VERDICT_INCONCLUSIVE,
};

/* Where the noise is above the limit, only a growth that is further from it than that decides. */
enum verdict growth_verdict(const struct time_growth *growth, double limit);
