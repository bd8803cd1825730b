/* The life of every recording. A launch, an attach, libfluoro and WebAssembly differ only in their
 * subject: how they come by a process and its sources. */
#pragma once

#include "record/lifecycle/record.h"
#include "sys/output_file.h"

struct recording;

/* In the order of their calls. After an error only `leave` follows, and only if `open` succeeded.
 */
struct subject {
    /* Checks and plans, and changes nothing. May be NULL. */
    struct error *(*prepare)(struct recording *recording);
    /* Starts the process or gets into it, sets `command`, and adds the sources. */
    struct error *(*open)(struct recording *recording);
    /* The sources have started. Returns when the recording is to end. */
    struct error *(*run)(struct recording *recording);
    /* They have stopped. Lets go of the process; returns `err`, or else an error of its own. May be
     * NULL. */
    struct error *(*leave)(struct recording *recording, struct error *err);
};

/* A member of its subject's own state. */
struct recording {
    const struct record_options *options;
    struct record_result *result;
    struct notes notes;
    struct output_file output; /* the subject commits it once there is something to keep */
    VECTOR(const char *) command;
    source_list sources;
    struct trace_writer *writer;
    bool has_run;    /* set by the subject: the program has run under the recording */
    bool has_failed; /* the same: even with no error, the trace is to replace no other */
};

/* It may be run many times. */
struct recording recording_for(const struct record_options *options, struct record_result *result);

/* Fills in the result. After an error there may still be a trace, as when the disk filled up. */
must_check struct error *recording_run(struct recording *recording, const struct subject *subject);

/* `words` ends with NULL, and lasts as long as the recording. */
void recording_set_command(struct recording *recording, char *const *words);

/* Whether the trace can go to `output`, as far as its name tells. */
must_check struct error *record_check_output(const char *output, const char *program);
