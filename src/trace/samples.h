/* Samples: where threads were seen to be. They are records of their own, beside the events. */
#pragma once

#include "base/map.h"
#include "trace/block.h"

/* Of a deeper stack, the innermost are kept. */
#define SAMPLE_MOST_FRAMES 1024

enum sampler {
    SAMPLER_KERNEL, /* sees only the kernel's code, so it has no say in the shares of time */
    SAMPLER_TIMER,  /* a timer of CPU time interrupts the thread */
    SAMPLER_POLL,   /* the recorder reads where the thread's probes last said it was */
};

enum sample_flag {
    SAMPLE_IN_KERNEL = 1,
    SAMPLE_IN_PROBE = 2, /* the time is the tracer's, and is charged to no function */
    SAMPLE_WAITING = 4,  /* the thread was off the processor, and `ns` is time by the clock */
    /* The stack reaches the thread's outermost frame. Readers put any other on top of the timed
     * calls that are open, and it may repeat the innermost of those. */
    SAMPLE_IS_WHOLE = 8,
    SAMPLE_AFTER_SYSCALL = 16, /* the thread had just come back from one */
};

struct sample_frame {
    uint32_t function;
    /* Of the instruction (in a caller: of the return address), from the address of the function
     * whose code it is. For an inlined frame that is the nearest outer one that is not inlined. */
    uint64_t offset;
    bool is_inlined;
};

typedef VECTOR(struct sample_frame) sample_stack;

struct sample {
    uint32_t thread;
    uint8_t sampler, flags;
    uint64_t tick;
    uint64_t ns;                       /* the CPU time that it stands for */
    const struct sample_frame *frames; /* the outermost first; there may be none */
    size_t depth;
};

/* The stacks of a record share their outer frames, as a tree. A node is named by 1 + its place. */
struct stack_node {
    struct sample_frame frame;
    uint32_t caller; /* or 0 */
    uint32_t depth;
};

/* The samples of one record, being gathered. Starts zeroed. */
struct sample_packer {
    VECTOR(struct stack_node) nodes;
    struct map node_places; /* by hash */
    buffer times, details;
    uint64_t count, previous_tick, first_tick, last_tick;
};

void sample_packer_add(struct sample_packer *packer, const struct sample *sample);
bool sample_packer_is_full(const struct sample_packer *packer);
/* Leaves it empty. */
struct packed_block samples_pack(struct sample_packer *packer, struct column_packer *columns);
void sample_packer_free(struct sample_packer *packer);

struct stored_sample {
    uint64_t tick, ns;
    uint32_t thread, node;
    uint8_t sampler, flags;
};

/* Starts zeroed. */
struct decoded_samples {
    VECTOR(struct stack_node) nodes;
    VECTOR(struct stored_sample) samples;
};

/* False if the payload is unsound. Threads and functions are not checked against the trace. */
bool samples_decode(ZSTD_DCtx *unpacker, struct cursor payload, struct decoded_samples *decoded);
/* Its frames are in `stack`. */
struct sample samples_expand(const struct decoded_samples *decoded,
                             const struct stored_sample *stored, sample_stack *stack);
void decoded_samples_free(struct decoded_samples *decoded);
