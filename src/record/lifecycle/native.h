/* What recordings of native code share: probes, the kernel and stepping as their sources, and a
 * supervisor to serve the processes. */
#pragma once

#include "record/control/supervisor.h"
#include "record/lifecycle/recording.h"

struct native {
    struct recording recording;
    struct source probes;
    struct shared_memory memory;
    struct modules modules;
    struct supervisor supervisor;
    struct kernel_feed *kernel; /* or NULL */
    struct sampling *sampling;  /* or NULL */
    struct children *children;  /* NULL for libfluoro, which has none */
    char *command_line;         /* of a process that we didn't start */
    int pid;
    /* Attaches to one more process, between requests of the others. NULL once there is none. */
    void (*join_next)(struct native *native);
    uint64_t started_cpu_ns;
    uint64_t deadline_ns; /* or 0 */
};

static inline struct native *native_of(struct recording *recording)
{
    return CONTAINER_OF(recording, struct native, recording);
}

void native_init(struct native *native, const struct record_options *options,
                 struct record_result *result);
void native_free(struct native *native);

/* For shared_memory_open. */
size_t native_extra_memory(const struct native *native);

/* Takes the recording's command from the process of thread `tid`. */
void native_read_command(struct native *native, int tid);

/* The memory and the children must be open: this may start threads. */
void native_add_sources(struct native *native);
