/* What a recording is and does, whether its program was launched or attached to. */
#pragma once

#include "record/control/budget.h"
#include "record/control/supervisor.h"
#include "record/lifecycle/record.h"
#include "sys/output_file.h"

struct recording {
    const struct record_options *options;
    struct record_result *result;
    struct shared_memory memory;
    struct children *children;
    struct output_file output;
    struct trace_writer *writer;
    struct modules modules;
    struct supervisor supervisor;
    struct budget *budget; /* or NULL */
    int pid;
    bool has_run;
    uint64_t deadline_ns; /* or 0 */
    struct trace_end end;
};

/* Whether the trace can go to `output`, as far as its name tells. */
must_check struct error *record_check_output(const char *output, const char *program);

/* `command` ends with NULL. */
struct trace_writer *recording_open_writer(const struct record_options *options,
                                           char *const *command, int fd);

/* For shared_memory_open. */
size_t recording_extra_memory(const struct recording *recording);

/* Starts the trace and the drain. The memory, the output, the children and the modules must be
 * open. Even after an error, stop and finish must follow. */
must_check struct error *recording_begin(struct recording *recording, char *const *command);

/* Serves the traced processes until they have ended, or the user or the deadline ends it. */
must_check struct error *recording_supervise(struct recording *recording);

/* Reads the last events. Programs that are still running record no more. */
void recording_stop(struct recording *recording);

/* Completes the file and the result. Returns `err`, or else an error of its own. */
must_check struct error *recording_close(struct recording *recording, struct error *err);
