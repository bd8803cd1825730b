/* The whole path of a sample: the timed calls that were open, and the frames that only it saw. */
#pragma once

#include "trace/reader.h"
#include "trace/samples.h"

struct path_step {
    uint32_t function;
    uint32_t depth; /* among the timed calls, from 1; or 0 if it is none of them */
    bool is_inlined;
};

/* Starts zeroed, and serves one sample after another. */
struct sample_path {
    VECTOR(struct path_step) steps; /* the outermost first */
    size_t timed_end;               /* the steps from here on are beneath all timed calls */
    size_t leaf_end; /* and from here on inlined, in the function whose own time it is */

    VECTOR(size_t) matches;
};

/* The open timed calls, in an array of any type that has each one's function. */
struct open_calls {
    const uint32_t *innermost;
    size_t stride, depth;
};

#define OPEN_CALLS(innermost, depth)                                                               \
    ((struct open_calls){(depth) ? &(innermost)->function : NULL, sizeof *(innermost), (depth)})

/* The kernel's frames are left out, but for the sampler that sees only those. Of thousands of open
 * calls, those in the middle are. */
void sample_path_join(struct sample_path *path, const struct trace *trace,
                      const struct sample *sample, struct open_calls calls);
void sample_path_free(struct sample_path *path);

/* Whether it is one of those that split the program's time among its functions. */
static inline bool sample_has_share(const struct sample *sample)
{
    return sample->sampler != SAMPLER_KERNEL;
}

/* Whether it shows the program at work. */
static inline bool sample_is_work(const struct sample *sample)
{
    return !(sample->flags & (SAMPLE_IN_PROBE | SAMPLE_WAITING));
}
