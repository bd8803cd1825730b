/* The threads of a process at the moment of an attach, and the calls that each is in. */
#pragma once

#include "source/modules/modules.h"
#include "target/held.h"
#include "target/process.h"

struct running_frame {
    uint32_t function;      /* its number in events */
    uint64_t stack_pointer; /* as its entry's event would have held it */
};

struct running_thread {
    int tid;
    uint32_t channel;
    char name[THREAD_NAME_SIZE];
    uint64_t registers[HELD_REGISTERS];
    uint64_t stack_start;
    stack_words stack;
    VECTOR(struct running_frame) frames; /* the innermost first */
};

typedef VECTOR(struct running_thread) running_list;

/* A module in that process. */
struct running_module {
    struct module *module;
    uint64_t bias;
    int fd;
    bool is_patched;
};

/* Copies what it takes to find the frames later, when the thread runs again. */
struct running_thread running_copy(const struct tracee *held, uint32_t channel);

/* Fills in the names and the frames, as far as the unwind tables lead. */
void running_unwind(running_list *threads, const struct running_module *modules, size_t count);
void running_free(running_list *threads);
