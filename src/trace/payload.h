/* What an EVENT_PAYLOAD can carry: something that happened at one moment, on one thread, inside its
 * innermost open frame. docs/format.md gives the bytes. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum payload_type {
    PAYLOAD_EVENT = 1,   /* `bytes`, from the program */
    PAYLOAD_TYPED_EVENT, /* the same, with the program's own type in `number` */
    PAYLOAD_COUNTER,     /* `value`; `bytes` is its name */
    PAYLOAD_FRAME,       /* one frame ends and the next begins */
    PAYLOAD_FLOW_BEGIN,  /* `number` ties these three together, within one process */
    PAYLOAD_FLOW_STEP,   /* the work goes on here */
    PAYLOAD_FLOW_END,    /* and ends here */
    PAYLOAD_ARGUMENT,    /* `number` is the first argument of the innermost call */
    PAYLOAD_BLOCKED,     /* the thread leaves processor `number`, to wait */
    PAYLOAD_PREEMPTED,   /* it is taken off processor `number`, though it could run on */
    PAYLOAD_SCHEDULED,   /* it is back, on processor `number` */
    PAYLOAD_SAMPLE,      /* only in format version 1; a cursor gives it as a sample too */
    PAYLOAD_KERNEL_LOST, /* the kernel dropped `number` records */
    PAYLOAD_BLOCKS,      /* basic blocks that ran, in order */
    PAYLOAD_VALUES,      /* the arguments of the innermost call; see trace/values.h */
    PAYLOAD_RESULT,      /* the same for what it returns */
};

/* Every type has the same two parts, and leaves those that it doesn't need empty. */
struct payload {
    uint32_t type;
    union {
        uint64_t number;
        double value;
    };
    const uint8_t *bytes;
    size_t size;
};

/* Appends the operands of an EVENT_PAYLOAD. */
void payload_write(buffer *operands, const struct payload *payload);

/* Takes those operands. The bytes stay the cursor's. False if they are unsound. */
bool payload_read(struct cursor *operands, struct payload *payload);

/* With its bytes, in one piece of memory for the caller to free. */
struct payload *payload_copy(const struct payload *payload);

/* The bytes as a string for the caller to free, or NULL if they are no plain text. They may end
 * with a NUL. */
char *payload_text(const struct payload *payload);
