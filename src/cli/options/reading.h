/* What the commands that read a trace share: their options, and what they say about the trace. */
#pragma once

#include "analysis/walk.h"
#include "cli/options/command.h"
#include "cli/print/json.h"
#include "cli/print/progress_bar.h"
#include "cli/print/terminal.h"

#define DEFAULT_TRACE "trace.fluoro"

/* For a command whose settings, of this type, have a member `struct selection selection`. */
// clang-format off
#define SELECTION_OPTIONS(type)                                                                    \
    {"from", 0, OPTION_DURATION, offsetof(type, selection.from_ns), "T",                           \
     .help = "start at this time of the recording, such as 5ms"},                                  \
    {"to", 0, OPTION_DURATION, offsetof(type, selection.to_ns), "T", .help = "end at this time"},  \
    {"thread", 0, OPTION_NUMBER, offsetof(type, selection.tid), "TID", .help = "only this thread"}, \
    {"raw", 0, OPTION_FLAG, offsetof(type, selection.raw),                                         \
     .help = "leave the cost of tracing in the times"}
// clang-format on

struct reading {
    struct trace *trace;
    struct progress *progress;
    struct progress_bar bar;
};

/* Opens the trace that the arguments name, and checks that the selection can be in it. Returns
 * EXIT_SUCCESS, or prints why not and returns the status to exit with. */
int reading_open(struct reading *reading, const struct command *command,
                 const struct arguments *arguments, const struct selection *selection);

/* Prints the error if there is one, or else warns of all that is missing from the trace. Closes the
 * trace, and returns the status to exit with. */
int reading_finish(struct reading *reading, struct error *error);

/* The whole of a command that reads one trace. `selection` is among the settings, unless it is all.
 * `check` finds faults in the use of the options, and may be NULL. */
int reading_run(const struct command *command, char **words, void *settings,
                const struct selection *selection, struct error *(*check)(const void *settings),
                struct error *(*show)(struct reading *reading, void *settings));

/* For a view that needs the events of calls: fails where all were only counted, and warns where
 * some were. `what` is the subject of a sentence, such as "replay". */
must_check struct error *require_timed_calls(const struct trace *trace, const char *what);

/* The same for a view that can make do with samples. */
must_check struct error *require_times(const struct trace *trace, const char *what);

/* The same for a selection, which can't have the calls that were counted at no known time. */
must_check struct error *require_parts(const struct trace *trace);

/* For a view of the time off the processor. */
must_check struct error *require_switches(const struct trace *trace);

/* A C++ name matches with or without its signature. It may hold `[` and `*` itself. */
bool name_matches(const char *glob, const char *name);

/* For a command that would write over it: `-o run.fluoro` is an easy slip, and a recording may not
 * be repeatable. */
must_check struct error *check_replaceable(const char *path);
bool means_standard_output(const char *path);

/* Gives a flag for each function of the trace, for the caller to free: whether it matches. A glob
 * that matches none is an error. */
must_check struct error *match_functions(const struct trace *trace, const char *glob,
                                         bool **matched);

/* What follows the name of a system call or an import, or "". */
const char *function_kind_label(const struct trace *trace, uint32_t function);

/* Below the times of a function: says so if they are not its own. */
void print_if_too_short(const struct terminal *terminal, const struct trace *trace,
                        uint32_t function);

/* How many functions had their probes taken out along the way. */
size_t count_muted_functions(const struct trace *trace);

/* Warns, unless `count` is 0. */
void warn_of_lost_kernel_records(uint64_t count);

uint64_t trace_duration_ns(const struct trace *trace);

/* The traced command as a shell would take it. The caller frees it. */
char *trace_command_line(const struct trace *trace);

/* One word as a shell would take it. The caller frees it. */
char *shell_word(const char *word);

/* SIGSEGV, or "signal 40". The caller frees it. */
char *signal_name(uint32_t number);

/* The style of a share of the time, which draws the eye to large ones. */
enum style share_style(uint64_t part, uint64_t whole);

void print_notes(const struct terminal *terminal, const struct trace *trace);

/* Writes the members `complete`, `lost_events` and `notes`. */
void write_trace_state(struct json *json, const struct trace *trace);
