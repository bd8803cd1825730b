#include "cli/options/reading.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "analysis/contents.h"
#include "analysis/cost.h"
#include "base/nearest.h"
#include "binary/image.h"
#include "cli/print/message.h"
#include "cli/print/units.h"
#include "names/demangle.h"
#include "sys/descriptor.h"
#include "sys/output_file.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

enum {
    /* Shares of the time, in percent, that deserve a look. */
    HOT_PERCENT = 20,
    WARM_PERCENT = 5,
};

static bool has_thread(const struct trace *trace, uint64_t tid)
{
    vector_each (thread, &trace->described.threads)
        if (thread->tid == tid)
            return true;
    return false;
}

static struct error *lack_of_times(const struct trace *trace, const char *what)
{
    return error_hint(error_new("%s holds only counts of calls, and %s needs their order and times",
                                trace->path, what),
                      "`fluoro report` shows the counts; for the rest, record again without "
                      "--clock none");
}

static void warn_of_untimed(const char *what, uint64_t untimed)
{
    if (untimed)
        print_warning("%s leaves out %s that %s only counted", what,
                      format_counted(untimed, "call").text, untimed == 1 ? "was" : "were");
}

struct error *require_timed_calls(const struct trace *trace, const char *what)
{
    if (!trace->calls && trace_untimed_calls(trace))
        return lack_of_times(trace, what);
    warn_of_untimed(what, trace_untimed_calls(trace));
    return NULL;
}

struct error *require_times(const struct trace *trace, const char *what)
{
    return trace->samples ? NULL : require_timed_calls(trace, what);
}

struct error *require_parts(const struct trace *trace)
{
    if (trace_is_counts_only(trace) && !trace->counted_calls)
        return lack_of_times(trace, "choosing a part");
    warn_of_untimed("choosing a part", trace_untimed_calls(trace) - trace->counted_calls);
    return NULL;
}

struct error *require_switches(const struct trace *trace)
{
    if (trace_has_switches(trace))
        return NULL;
    return error_hint(
        error_new("%s has no switches of the scheduler, so time off the CPU is unknown",
                  trace->path),
        "record again without --no-switches; where they are not permitted, `record` says why");
}

bool name_matches(const char *glob, const char *name)
{
    auto_free char *bare = name_without_signature(name);
    return strcmp(glob, name) == 0 || strcmp(glob, bare) == 0 || fnmatch(glob, name, 0) == 0 ||
           fnmatch(glob, bare, 0) == 0;
}

static bool is_program(const char *path)
{
    char start[16];
    auto_close int fd = file_open_in(OWN_ROOT, path);
    return read(fd, start, sizeof start) == sizeof start && image_has_magic(start, sizeof start);
}

struct error *check_replaceable(const char *path)
{
    const char *what = output_file_is_claimed(path)                         ? "being recorded to"
                       : file_contents(path, TRACE_MAGIC) == CONTENTS_MATCH ? "a trace"
                       : is_program(path)                                   ? "a program"
                                                                            : NULL;
    return what ? error_hint(error_new("%s is %s, and this would destroy it", path, what),
                             "-o names the file to write, and the one to read is the last argument")
                : NULL;
}

bool means_standard_output(const char *path)
{
    /* /dev/stdout may lead to a file that the shell has opened, which must not be replaced. */
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static struct error *no_match(const struct trace *trace, const char *glob)
{
    struct nearest nearest = {.typed = glob};
    vector_each (name, &trace->names)
        nearest_offer(&nearest, *name);
    struct error *error = error_new("no function that ran in %s matches '%s'", trace->path, glob);
    if (!nearest.count)
        return error_hint(error, "`fluoro report --all --sort name` lists them");
    return error_hint(error, "did you mean %s%s%s?", nearest.words[0],
                      nearest.count > 1 ? " or " : "", nearest.count > 1 ? nearest.words[1] : "");
}

struct error *match_functions(const struct trace *trace, const char *glob, bool **matched)
{
    auto_free bool *flags = allocate(trace->names.count, sizeof *flags);
    bool any = false;
    for (uint32_t function = 0; function < trace_unknown_function(trace); function++) {
        flags[function] = name_matches(glob, trace_function_name(trace, function));
        any |= flags[function];
    }
    if (!any)
        return no_match(trace, glob);
    *matched = take(flags);
    return NULL;
}

const char *function_kind_label(const struct trace *trace, uint32_t function)
{
    if (function_has_flag(trace, function, FUNCTION_SYSTEM_CALL))
        return " [system call]";
    return function_has_flag(trace, function, FUNCTION_IMPORT) ? " [import]" : "";
}

void print_if_too_short(const struct terminal *terminal, const struct trace *trace,
                        uint32_t function)
{
    if (function_has_flag(trace, function, FUNCTION_BRIEF))
        terminal_say(terminal, STYLE_DIM,
                     "%s is too short to measure, so its time is its callers'; "
                     "record without --leaves counted to time it.",
                     trace_function_name(trace, function));
}

size_t count_muted_functions(const struct trace *trace)
{
    size_t count = 0;
    vector_each (function, &trace->described.functions)
        count += (function->flags & FUNCTION_MUTED) != 0;
    return count;
}

void warn_of_lost_kernel_records(uint64_t count)
{
    if (count)
        print_warning(
            "the kernel dropped %s, so its samples, system calls and switches are too few",
            format_counted(count, "record").text);
}

static struct error *check_selection(const struct trace *trace, const struct selection *selection)
{
    if (selection->tid && !has_thread(trace, selection->tid))
        return error_hint(error_new("%s has no thread %" PRIu64, trace->path, selection->tid),
                          "`fluoro info %s` lists its threads", trace->path);
    if (selection->from_ns > trace_duration_ns(trace))
        print_warning("--from %s is after the end of the recording, which took %s",
                      format_duration(selection->from_ns).text,
                      format_duration(trace_duration_ns(trace)).text);
    return NULL;
}

int reading_open(struct reading *reading, const struct command *command,
                 const struct arguments *arguments, const struct selection *selection)
{
    if (selection->from_ns >= selection->to_ns)
        return command_misused(command,
                               error_hint(error_new("--to %s is not after --from %s",
                                                    format_duration(selection->to_ns).text,
                                                    format_duration(selection->from_ns).text),
                                          "both count from the start of the recording"));
    reading->trace = NULL;
    reading->progress = progress_bar_start(&reading->bar);
    const char *path = arguments->operand_count ? arguments->operands[0] : DEFAULT_TRACE;
    struct error *error = trace_open(path, reading->progress, &reading->trace);
    if (!error)
        error = check_selection(reading->trace, selection);
    return error ? reading_finish(reading, error) : EXIT_SUCCESS;
}

static void warn_of_gaps(const struct trace *trace)
{
    if (trace->damaged)
        print_warning("%s is damaged: this shows only the parts that are whole", trace->path);
    else if (trace->cut)
        print_warning("%s is cut short: this shows its first %s", trace->path,
                      format_duration(trace_duration_ns(trace)).text);
    else if (!trace_is_complete(trace))
        print_warning("%s is incomplete: the recording ended before the program did", trace->path);
    size_t muted = count_muted_functions(trace);
    if (muted)
        print_warning("%s has %s, whose later calls are missing", trace->path,
                      format_counted(muted, "muted function").text);
    if (trace->lost_events)
        print_warning("the recording lost %s, so counts are too low",
                      format_counted(trace->lost_events, "event").text);
}

int reading_finish(struct reading *reading, struct error *error)
{
    if (!error)
        warn_of_gaps(reading->trace);
    trace_close(take(reading->trace));
    return exit_status_of(error);
}

int reading_run(const struct command *command, char **words, void *settings,
                const struct selection *selection, struct error *(*check)(const void *settings),
                struct error *(*show)(struct reading *reading, void *settings))
{
    struct arguments arguments;
    if (!command_parse(command, words, settings, &arguments))
        return arguments.status;
    struct error *error = check ? check(settings) : NULL;
    if (error)
        return command_misused(command, error);
    struct reading reading;
    int status = reading_open(&reading, command, &arguments, selection);
    return status == EXIT_SUCCESS ? reading_finish(&reading, show(&reading, settings)) : status;
}

uint64_t trace_duration_ns(const struct trace *trace)
{
    return whole_ns(as_real(trace->ticks) * trace_tick_ns(trace));
}

static void append_shell_word(buffer *out, const char *word)
{
    bool quoted = !*word || word[strspn(word, SHELL_SAFE)];
    if (quoted)
        vector_push(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_text(out, "'\\''");
        else
            vector_push(out, *word);
    }
    if (quoted)
        vector_push(out, '\'');
}

char *trace_command_line(const struct trace *trace)
{
    buffer line = {0};
    vector_each (word, &trace->described.command) {
        if (line.count)
            vector_push(&line, ' ');
        append_shell_word(&line, *word);
    }
    return buffer_finish(&line);
}

char *shell_word(const char *word)
{
    buffer quoted = {0};
    append_shell_word(&quoted, word);
    return buffer_finish(&quoted);
}

char *signal_name(uint32_t number)
{
    const char *name = number <= INT32_MAX ? sigabbrev_np((int)number) : NULL;
    return name ? string_format("SIG%s", name) : string_format("signal %" PRIu32, number);
}

enum style share_style(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100 * as_real(part) / as_real(whole) : 0;
    if (percent >= HOT_PERCENT)
        return STYLE_RED;
    return percent >= WARM_PERCENT ? STYLE_YELLOW : STYLE_PLAIN;
}

void print_notes(const struct terminal *terminal, const struct trace *trace)
{
    vector_each (note, &trace->described.notes)
        terminal_say(terminal, STYLE_YELLOW, "%s: %s", *note->untraced ? "Lost" : "Note",
                     note->text);
}

void write_trace_state(struct json *json, const struct trace *trace)
{
    json_bool(json, "complete", trace_is_complete(trace));
    json_number(json, "lost_events", trace->lost_events);
    json_begin_array(json, "notes");
    vector_each (note, &trace->described.notes)
        json_string(json, NULL, note->text);
    json_end_array(json);
    json_begin_array(json, "untraced");
    vector_each (note, &trace->described.notes) {
        if (!*note->untraced)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "name", note->untraced);
        json_string(json, "cause", note->cause);
        json_string(json, "remedy", note->remedy);
        json_end_object(json);
    }
    json_end_array(json);
}
