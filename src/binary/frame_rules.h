/* How to get from a function's frame to its caller's, by the file's unwind table. It follows only
 * the stack pointer and the frame pointer, which is all that compiled code needs. A port to another
 * binary format implements this header. */
#pragma once

#include "base/buffer.h"
#include "binary/image.h"

enum frame_base {
    BASE_NONE,
    BASE_STACK_POINTER,
    BASE_FRAME_POINTER,
    BASE_CALLER, /* the caller's stack pointer, from before the call */
};

struct frame_place {
    enum frame_base base;
    int32_t offset;
};

struct frame_rule {
    struct frame_place caller; /* its stack pointer is this address, */
    bool is_caller_saved;      /* or lies there */
    bool is_signal_frame;      /* so the caller was interrupted, and made no call */
    /* Where each lies. Without a base, there is no caller; and the frame pointer is the caller's.
     */
    struct frame_place return_address, frame_pointer;
};

/* A table's entries by address. Zeroed memory is one that is yet to be read. */
struct frame_index {
    bool is_read;
    uint64_t base;
    struct cursor pairs;
    buffer made; /* holds the pairs, if the file doesn't */
};

/* `covered` is the function, or the part of one, that holds `address`. False if the table has none.
 */
bool frame_rule_at(const struct image *image, struct frame_index *index, uint64_t address,
                   struct frame_rule *rule, struct range *covered);
void frame_index_free(struct frame_index *index);

/* The start of the import thunk that holds `address`, or 0. */
uint64_t image_thunk_at(const struct image *image, uint64_t address);
