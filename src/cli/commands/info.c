/* fluoro info: what a trace holds. */
#include <inttypes.h>
#include <time.h>

#include "analysis/contents.h"
#include "analysis/cost.h"
#include "cli/commands/commands.h"
#include "cli/options/reading.h"
#include "cli/print/table.h"
#include "cli/print/units.h"

enum {
    /* Checksums of this much take about a tenth of a second, so they are always tested. */
    ALWAYS_CHECKED_BYTES = 256 << 20,
    /* Reading this many takes about a second, so their totals are always given. */
    ALWAYS_READ_CALLS = 200000000,
    NS_PER_SECOND = 1000000000,
    LABEL_WIDTH = 11,
};

enum info_format {
    INFO_TABLE,
    INFO_JSON,
};

struct settings {
    enum info_format format;
    bool verify;
};

static const char *const format_names[] = {[INFO_TABLE] = "table", [INFO_JSON] = "json", NULL};

static void write_threads(struct json *json, const struct trace *trace)
{
    json_begin_array(json, "threads");
    for (uint32_t id = 0; id < trace_unknown_thread(trace); id++) {
        const struct trace_thread *thread = &trace->described.threads.items[id];
        json_begin_object(json, NULL);
        json_number(json, "pid", thread->pid);
        json_number(json, "tid", thread->tid);
        json_string(json, "name", thread->name);
        json_number_if(json, "signal", thread->signal, thread->signal);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_modules(struct json *json, const struct trace *trace)
{
    json_begin_array(json, "modules");
    vector_each (module, &trace->described.modules) {
        json_begin_object(json, NULL);
        json_string(json, "path", module->path);
        json_string(json, "build_id", module->build_id);
        json_number(json, "functions", module->functions);
        json_number(json, "traced", module->traced);
        json_number(json, "entry_only", module->entry_only);
        json_number(json, "refused", module->refused);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_totals(struct json *json, const struct trace *trace, const struct totals *totals)
{
    if (!totals) {
        json_string(json, "totals", NULL);
        return;
    }
    bool has_switches = trace_has_switches(trace);
    json_begin_object(json, "totals");
    json_number(json, "events", totals->events);
    json_number(json, "event_bytes", totals->event_bytes);
    json_number(json, "counter_values", totals->counter_values);
    json_number(json, "frames", totals->frames);
    json_number(json, "flows", totals->flows);
    json_number(json, "arguments", totals->arguments);
    json_number(json, "system_calls", totals->system_calls);
    json_number(json, "import_calls", totals->import_calls);
    json_number_if(json, "blocked", has_switches, totals->switches.blocked);
    json_number_if(json, "preempted", has_switches, totals->switches.preempted);
    json_number_if(json, "blocked_ns", has_switches, totals->off_cpu_ns.blocked);
    json_number_if(json, "preempted_ns", has_switches, totals->off_cpu_ns.preempted);
    json_number(json, "samples", totals->samples);
    json_number(json, "kernel_samples", totals->kernel_samples);
    json_number(json, "kernel_lost", totals->kernel_lost);
    json_end_object(json);
}

static void write_json(const struct trace *trace, const struct totals *totals, bool verified)
{
    const struct descriptions *described = &trace->described;
    struct cost cost = cost_of_trace(trace, false);
    struct json json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_number(&json, "format_version", trace->format_version);
    json_begin_array(&json, "command");
    vector_each (word, &described->command)
        json_string(&json, NULL, *word);
    json_end_array(&json);
    write_trace_state(&json, trace);
    json_bool(&json, "cut", trace->cut);
    json_bool(&json, "damaged", trace->damaged);
    json_bool(&json, "verified", verified);
    json_number_if(&json, "exit_status", described->has_end && described->end.complete,
                   (uint32_t)described->end.exit_status);
    json_number(&json, "start_unix_ns", described->unix_ns);
    json_string(&json, "processor", described->machine.processor);
    json_string(&json, "system", described->machine.system);
    json_string(&json, "host", described->machine.host);
    json_number(&json, "duration_ns", trace_duration_ns(trace));
    uint64_t untimed_calls = trace_untimed_calls(trace);
    json_number(&json, "calls", trace->calls + untimed_calls);
    json_number(&json, "untimed_calls", untimed_calls);
    json_bool(&json, "switches_recorded", trace_has_switches(trace));
    write_totals(&json, trace, totals);
    json_number(&json, "file_bytes", trace->file.size);
    json_string(&json, "clock", described->clock_name);
    json_real(&json, "step_ns", cost.tick_ns);
    json_real(&json, "probe_inner_ns", cost.inner_ns);
    json_real(&json, "probe_outer_ns", cost.outer_ns);
    write_threads(&json, trace);
    write_modules(&json, trace);
    json_end_object(&json);
}

static __attribute__((format(printf, 2, 3))) void print_fact(const char *label, const char *format,
                                                             ...)
{
    struct terminal terminal = terminal_of(stdout);
    auto_free char *value = string_of_arguments(format);
    terminal_print(&terminal, STYLE_BOLD, format_figure("%-*s", LABEL_WIDTH, label).text);
    terminal_print(&terminal, STYLE_PLAIN, value);
    putchar('\n');
}

static void print_start_time(const struct trace *trace)
{
    time_t seconds = (time_t)(trace->described.unix_ns / NS_PER_SECOND);
    struct tm parts;
    char text[sizeof "10000-01-01 00:00:00 +0000"];
    bool is_known =
        seconds && localtime_r(&seconds, &parts) && strftime(text, sizeof text, "%F %T %z", &parts);
    print_fact("Started", "%s", is_known ? text : "unknown");
}

static void print_state(const struct trace *trace, bool verified)
{
    struct figure complete =
        format_figure("complete, exit status %" PRId32, trace->described.end.exit_status);
    const char *state = trace->damaged             ? "damaged"
                        : trace->cut               ? "cut short"
                        : trace_is_complete(trace) ? complete.text
                                                   : "ended before the program did";
    print_fact("State", "%s%s", state, verified ? "; every event was read" : "");
}

/* Adds to a list with commas, unless `count` is 0. */
static void list_count(buffer *list, uint64_t count, const char *noun, const char *detail)
{
    if (count)
        buffer_format(list, "%s%s%s", list->count ? ", " : "", format_counted(count, noun).text,
                      detail);
}

static void print_totals(const struct trace *trace, const struct totals *totals)
{
    if (!totals) {
        print_fact("Events", "not read in so long a trace; --verify does");
        return;
    }
    auto_vector buffer program = {0};
    auto_free char *size = string_format(" (%s)", format_size(totals->event_bytes).text);
    list_count(&program, totals->events, "event", size);
    list_count(&program, totals->counter_values, "counter value", "");
    list_count(&program, totals->frames, "frame", "");
    list_count(&program, totals->flows, "flow", "");
    list_count(&program, totals->arguments, "argument", "");
    if (program.count)
        print_fact("Events", "%s", buffer_finish(&program));
    if (totals->import_calls)
        print_fact("Imports", "%s of the calls", format_count(totals->import_calls).text);
    if (trace_has_switches(trace))
        print_fact("Off CPU", "blocked %s for %s, preempted %s for %s",
                   format_counted(totals->switches.blocked, "time").text,
                   format_duration(totals->off_cpu_ns.blocked).text,
                   format_counted(totals->switches.preempted, "time").text,
                   format_duration(totals->off_cpu_ns.preempted).text);
    if (totals->samples)
        print_fact("Samples", "%s", format_count(totals->samples).text);
    auto_vector buffer kernel = {0};
    list_count(&kernel, totals->system_calls, "system call", "");
    list_count(&kernel, totals->kernel_samples, "sample", "");
    list_count(&kernel, totals->kernel_lost, "record", " lost");
    if (kernel.count)
        print_fact("Kernel", "%s", buffer_finish(&kernel));
}

static void print_calls(const struct trace *trace)
{
    uint32_t functions = 0;
    for (uint32_t function = 0; function < trace_unknown_function(trace); function++)
        functions += !function_has_flag(trace, function, FUNCTION_KERNEL | FUNCTION_UNCOUNTED);
    uint64_t untimed = trace_untimed_calls(trace);
    auto_free char *counted =
        string_format(", %s only counted", trace->calls ? format_count(untimed).text : "all");
    size_t untraced = 0;
    vector_each (note, &trace->described.notes)
        untraced += *note->untraced != 0;
    auto_free char *events =
        string_format("%s lost", format_counted(trace->lost_events, "event").text);
    print_fact("Calls", "%s of %s%s; %s%s", format_count(trace->calls + untimed).text,
               format_counted(functions, "function").text, untimed ? counted : "",
               untraced && !trace->lost_events ? "some were lost" : events,
               untraced ? " (see below for what ran untraced)" : "");
}

static void print_facts(const struct trace *trace, const struct totals *totals, bool verified)
{
    struct cost cost = cost_of_trace(trace, false);
    auto_free char *command = trace_command_line(trace);
    print_fact("Command", "%s", command);
    print_start_time(trace);
    const struct trace_machine *machine = &trace->described.machine;
    if (*machine->processor)
        print_fact("Machine", "%s, %s, %s", machine->host, machine->processor, machine->system);
    print_fact("Duration", "%s", format_duration(trace_duration_ns(trace)).text);
    print_state(trace, verified);
    print_calls(trace);
    print_totals(trace, totals);
    print_fact("Clock", "%s, in steps of %.3gns; probes cost %.1fns a call",
               *trace->described.clock_name ? trace->described.clock_name : "unknown", cost.tick_ns,
               cost.inner_ns + cost.outer_ns);
    struct figure density = format_figure(" (%.2f B a call)", as_real(trace->file.size) /
                                                                  as_real(MAX(trace->calls, 1)));
    print_fact("File", "%s, %s%s, format %" PRIu32, trace->path, format_size(trace->file.size).text,
               trace->calls ? density.text : "", trace->format_version);
}

static void print_modules(const struct terminal *terminal, const struct trace *trace)
{
    static const struct table_column columns[] = {
        {"functions", COLUMN_NUMBER, 0, 0},  {"traced", COLUMN_NUMBER, 0, 0},
        {"entry-only", COLUMN_NUMBER, 0, 2}, {"refused", COLUMN_NUMBER, 0, 3},
        {"build id", COLUMN_TEXT, 9, 1},     {"module", COLUMN_PATH, 24, 0},
    };
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    vector_each (module, &trace->described.modules) {
        table_add(&table, STYLE_PLAIN, format_count(module->functions).text);
        table_add(&table, STYLE_PLAIN, format_count(module->traced).text);
        table_add(&table, STYLE_PLAIN, format_count(module->entry_only).text);
        table_add(&table, STYLE_PLAIN, format_count(module->refused).text);
        table_add(&table, STYLE_DIM, module->build_id);
        table_add(&table, STYLE_CYAN, module->path);
    }
    putchar('\n');
    table_print(&table, terminal);
}

static void print_threads(const struct terminal *terminal, const struct trace *trace)
{
    static const struct table_column columns[] = {
        {"pid", COLUMN_NUMBER, 0, 0},
        {"tid", COLUMN_NUMBER, 0, 0},
        {"thread", COLUMN_TEXT, 32, 0},
    };
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    for (uint32_t id = 0; id < trace_unknown_thread(trace); id++) {
        const struct trace_thread *thread = &trace->described.threads.items[id];
        auto_free char *signal = signal_name(thread->signal);
        auto_free char *death = string_format(" (died of %s)", signal);
        table_add(&table, STYLE_PLAIN, format_figure("%" PRIu32, thread->pid).text);
        table_add(&table, STYLE_PLAIN, format_figure("%" PRIu32, thread->tid).text);
        table_add_between(&table, "", STYLE_CYAN, thread->name, thread->signal ? death : "");
    }
    putchar('\n');
    table_print(&table, terminal);
}

static void print_info(const struct trace *trace, const struct totals *totals, bool verified)
{
    struct terminal terminal = terminal_of(stdout);
    print_facts(trace, totals, verified);
    if (trace->described.modules.count)
        print_modules(&terminal, trace);
    if (trace_unknown_thread(trace))
        print_threads(&terminal, trace);
    if (trace->described.notes.count)
        putchar('\n');
    print_notes(&terminal, trace);
}

/* Reads every event, and compares the calls with what the index says. */
static struct error *read_events(struct trace *trace, struct progress *progress,
                                 struct totals *totals)
{
    struct error *error = totals_count(trace, progress, totals);
    if (!error) {
        trace->damaged |= totals->calls != trace->calls;
        trace->calls = totals->calls;
    }
    return error;
}

static struct error *show(struct reading *reading, void *context)
{
    const struct settings *settings = context;
    if (settings->verify || reading->trace->file.size <= ALWAYS_CHECKED_BYTES)
        trace_check_records(reading->trace, reading->progress);
    struct totals totals;
    const struct totals *known = NULL;
    struct error *error = NULL;
    if (settings->verify || reading->trace->calls <= ALWAYS_READ_CALLS) {
        error = read_events(reading->trace, reading->progress, &totals);
        known = error ? NULL : &totals;
    }
    /* A trace too deep to walk can still be described. */
    if (!settings->verify)
        error_free(take(error));
    if (!error && settings->format == INFO_JSON)
        write_json(reading->trace, known, settings->verify);
    else if (!error)
        print_info(reading->trace, known, settings->verify);
    if (!error && settings->verify && reading->trace->damaged)
        error = error_hint(error_new("%s is damaged", reading->trace->path),
                           "commands read the parts that are whole; for the rest, copy or record "
                           "it again");
    return error;
}

static int run(char **words)
{
    return reading_run(&info_command, words, &(struct settings){0}, &SELECT_ALL, NULL, show);
}

static const struct command_option options[] = {
    {"verify", 0, OPTION_FLAG, offsetof(struct settings, verify),
     .help = "read every event, and fail if the trace is damaged"},
    {"format", 0, OPTION_CHOICE, offsetof(struct settings, format), "FORMAT",
     .help = "the form of the output", .choices = format_names},
    {0},
};

static const struct command_example examples[] = {
    {"fluoro info", "what was recorded last, and its threads"},
    {"fluoro info --verify --format json run.fluoro | jq .complete", "whether a copy is whole"},
    {0},
};

const struct command info_command = {
    .name = "info",
    .summary = "describe a trace: its command, modules and threads",
    .usage = "[OPTION…] [FILE]",
    .description = "Shows what FILE (default: " DEFAULT_TRACE
                   ") is a recording of, whether it is whole, and its modules and threads.",
    .options = options,
    .examples = examples,
    .most_operands = 1,
    .run = run,
};
