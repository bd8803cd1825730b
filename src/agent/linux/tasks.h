/* The birth and the end of threads and processes. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

/* What the parent and the child need after the system call. */
struct birth {
    struct channel *channel; /* the child's; first, for the assembly */
    uint64_t borrowed_argument, after;
    _Atomic uint32_t users;
    bool is_process, stops_parent;
};

/* For clone, clone3, fork and vfork. */
void before_spawn(struct syscall_frame *frame);
void agent_on_spawned(struct syscall_frame *frame);

void before_exit(bool whole_process);
void note_own_name(void);
/* As the recorder knows it; 0 if that is the same as here. */
int32_t own_outer_tid(void);

/* Stops recording because the program takes away what probes need, and tells the recorder. */
void withdraw(enum untraced_cause cause);

void agent_on_syscall(struct syscall_frame *frame);

#pragma GCC visibility pop
