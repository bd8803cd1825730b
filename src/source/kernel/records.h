/* Reads the records in a ring of target/perf.h. Pure. A port to another system turns its own into
 * these kinds, and may leave any out. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "target/perf.h"

enum kernel_record_kind {
    KERNEL_BLOCKED, /* `number` is the processor, in these three */
    KERNEL_PREEMPTED,
    KERNEL_SCHEDULED,
    KERNEL_CALL,     /* of system call `number` */
    KERNEL_OWN_CALL, /* the same, by the agent */
    KERNEL_RETURN,
    KERNEL_SAMPLE, /* with `number` addresses */
    KERNEL_LOST,   /* `number` records of this processor found no room */
    KERNEL_GAP,    /* samples were throttled, or the ring is unsound; how much is lost is unknown */
    KERNEL_STEPPED, /* the recorder's own: whether it steps the thread from now on, in `number` */
    KERNEL_STACK,   /* a copy of the program's stack, which stands for `number` ns */
    KERNEL_LOST_STACKS, /* `number` of those found no room */
};

struct frame_registers {
    uint64_t frame_pointer, stack_pointer, pc;
};

struct kernel_record {
    enum kernel_record_kind kind;
    uint32_t tid;
    uint64_t ns, number;
    /* A sample's addresses, 8 bytes each and the innermost first; or the copy of a stack, from its
     * pointer up. Valid until the next record. */
    struct cursor stack;
    struct frame_registers registers; /* of a copy */
};

/* Takes the next record that is of use. `scratch` holds one that wraps. False at the end. */
bool kernel_next_record(struct perf_ring *ring, buffer *scratch, struct kernel_record *record);
