/* Does for traced programs what they can't do themselves: patches each new program and library. */
#pragma once

#include "os/shared_memory.h"
#include "record/drain.h"

struct supervisor {
    struct shared_memory *memory;
    struct modules *modules;
    struct drain *drain;
    uint64_t cookie;
    uint64_t patching_ns; /* planning included */
    bool may_run_more;    /* some module so far may load a library, or start a program */
    /* Set when the first program reaches its entry point. It waits there for supervisor_resume. */
    uint32_t started_slot;
    bool wants_start;
    bool traces_something;
};

/* Patches a process that is held after its exec, and lets it go. One that can't be traced runs on,
 * with a note. Only for the first program is a failure of ours an error, and that program is then
 * killed. */
must_check struct error *supervisor_adopt(struct supervisor *supervisor, int pid, bool is_first);

/* Answers the threads that are waiting. */
void supervisor_serve(struct supervisor *supervisor);
void supervisor_resume(struct supervisor *supervisor);
