/* Finds the frames in a copy of a thread's stack, by the unwind tables in its modules' files. A
 * port to another binary format implements this header. */
#pragma once

#include "base/vector.h"

struct unwinder;

struct unwinder *unwinder_open(void);
void unwinder_close(struct unwinder *unwinder);

/* Add all before the first thread is unwound. The descriptor stays the caller's. */
void unwinder_add_module(struct unwinder *unwinder, const char *path, int fd, uint64_t bias);

struct thread_copy {
    const uint64_t *registers; /* by their numbers in the tables */
    unsigned register_count, stack_register;
    uint64_t stack_start;
    const uint64_t *stack;
    size_t stack_words;
};

struct unwound_frame {
    uint64_t pc;                    /* within the instruction that it is at */
    uint64_t callers_stack_pointer; /* from before the call */
};

typedef VECTOR(struct unwound_frame) unwound_frame_list;

/* Appends them from the innermost, as far as the tables and the copy lead. */
void unwinder_run(struct unwinder *unwinder, const struct thread_copy *thread,
                  unwound_frame_list *frames);
