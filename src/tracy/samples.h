/* Samples, each with the timed calls that led to it, and the answers about their
 * addresses: names, symbols and machine code.
 *
 * A kernel function is at its true address, where the trace has that. All others get made-up ones,
 * since a trace holds theirs only as in each module's file. */
#pragma once

#include "tracy/zones.h"

struct kernel_function {
    uint64_t address, size;
    uint32_t function;
};

/* Start with the first two members, and the rest zeroed. */
struct tracy_samples {
    struct tracy_locations *locations;
    uint64_t period_ns; /* what the viewer takes each to stand for */
    struct sample_path path;
    struct map sampled;                        /* from an address to its function */
    VECTOR(struct kernel_function) by_address; /* of the first `functions_seen` */
    size_t functions_seen;
    struct map code; /* from an address to the attachment that starts there */
    size_t attachments_seen;
    VECTOR(uint64_t) addresses;
};

void tracy_samples_free(struct tracy_samples *samples);

void tracy_take_sample(struct tracy_samples *samples, struct tracy_lane *lane, uint64_t ns,
                       const struct sample *sample, struct open_calls calls);

void tracy_answer_address(struct tracy_samples *samples, uint64_t address);
void tracy_answer_symbol(struct tracy_samples *samples, uint64_t address);
void tracy_answer_code(struct tracy_samples *samples, uint64_t address, uint32_t size);
