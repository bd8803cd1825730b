/* Launches a program or attaches to one, and records it and its descendants to a file. */
#pragma once

#include "record/drain/drain.h"
#include "source/samples/samples.h"
#include "source/step/stepping.h"
#include "target/children.h"
#include "target/inspect.h"
#include "trace/follower.h"

struct record_options {
    char *const *command; /* ends with NULL */
    const char *output;
    struct filter *filter;
    struct progress *progress;
    /* Called when the program has ended, and descendants of it are still running. */
    void (*on_outliving)(size_t processes);
    enum kernel_level kernel;
    struct trace_follower *follower; /* or NULL */
    struct trace_appendix *appendix; /* or NULL */
    double budget; /* the share of the untraced time that probes may add, or 0 for any */
    bool has_coarse_clock, takes_samples;
    struct flight_limits last;
    uint64_t most_bytes; /* of the file, or 0 */
    /* For an attach. */
    id_list pids;
    int pid;              /* the first of those, or 0 */
    uint64_t duration_ns; /* 0: until it ends, or the user interrupts */
    bool has_no_children, trusts_seccomp;
    void (*on_attached)(const struct record_options *options, size_t processes, uint64_t paused_ns);
};

struct record_result {
    int status;       /* to exit with */
    int signal;       /* that killed the program, or 0 */
    bool is_recorded; /* so the rest is filled in */
    bool is_complete;
    bool is_cut;  /* the file couldn't be written to its end */
    bool is_full; /* or has reached its limit */
    uint64_t file_size;
    uint64_t patching_ns;
    uint64_t adopting_ns, injected_ns; /* as in struct supervisor */
    /* CPU time: of a launched program, and our own while that ran, other than for patching. */
    uint64_t children_ns, recorder_ns;
    uint64_t around_ns; /* to get ready for a launch, and to finish the trace after its end */
    uint64_t attach_pause_ns, detach_pause_ns;
    char *set_aside;   /* where the trace is, if it has failed and left an older one its place */
    char *interpreter; /* where the program is a script */
    struct call_totals events;
    struct module_totals functions;
    struct kernel_totals kernel;
    struct sample_totals samples;
    struct step_totals steps;
    note_list notes;
};

/* After an error there may still be a recording, as when the disk filled up. */
must_check struct error *record_program(const struct record_options *options,
                                        struct record_result *result);
/* The same for `pids`, which it leaves as they were. */
must_check struct error *record_attached(const struct record_options *options,
                                         struct record_result *result);
void record_result_free(struct record_result *result);
/* The status to exit with, or minus the signal to die of. */
int record_result_ending(const struct record_result *result);
