/* Does for traced programs what they can't do themselves: patches each new program and library. */
#pragma once

#include "patch/resident.h"
#include "record/control/late_modules.h"
#include "record/control/questions.h"
#include "record/drain/drain.h"
#include "source/step/stepping.h"
#include "target/inspect.h"
#include "target/shared_memory.h"

/* While a thread execs, the kernel blocks any attempt to attach to its process, and waits for us to
 * collect the threads that we are attached to already. So its other threads' requests wait until it
 * is through. */
struct exec_in_flight {
    int pid, tid;
    uint32_t confinement; /* which outlasts the exec */
    uint64_t since_ns;
};

struct supervisor {
    struct shared_memory *memory;
    struct modules *modules;
    struct drain *drain;
    const source_list *sources;
    struct stepping stepping;
    struct late_modules late;
    uint64_t cookie;
    struct resident last_resident; /* the next process is likely to have it too */
    uint64_t patching_ns;          /* planning included */
    uint64_t adopting_ns;          /* of that, for new programs, whose pauses are in no event */
    uint64_t injected_ns;          /* CPU time of held threads, for our system calls */
    bool may_run_more;             /* some module so far may load a library, or start a program */
    /* Set when the first program reaches its entry point. It waits there for supervisor_resume. */
    uint32_t started_channel;
    bool wants_start;
    bool traces_something;
    VECTOR(struct exec_in_flight) execs;
};

/* Patches a process that is held after its exec, and lets it go. One that can't be traced runs on,
 * with a note. Only for the first program is a failure of ours an error, and that program is then
 * killed. */
must_check struct error *supervisor_adopt(struct supervisor *supervisor, int pid, bool is_first);

/* For a process that may not read the cycle counter, and whose threads are all held. */
must_check struct error *supervisor_spare_counter(struct supervisor *supervisor,
                                                  const tracee_list *threads, uint64_t agent);

void supervisor_note_installed(struct supervisor *supervisor, struct module *module);

bool supervisor_awaits_exec(const struct supervisor *supervisor, int tid);
/* Thread or process `id` has ended, or its exec has. */
void supervisor_forget_exec(struct supervisor *supervisor, int id);

/* Does what libfluoro asks about hooks or stepping. */
must_check struct error *supervisor_answer(struct supervisor *supervisor, const struct asked *asked,
                                           uint64_t *count);

/* Answers the threads that are waiting. */
void supervisor_serve(struct supervisor *supervisor);
void supervisor_resume(struct supervisor *supervisor);
/* Wakes them to find that the recording is closed. */
void supervisor_dismiss(struct supervisor *supervisor);
