/* fluoro export: a trace in the format of another tool. */
#include "export/export.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "analysis/contents.h"
#include "analysis/cost.h"
#include "cli/commands/commands.h"
#include "cli/commands/replay_slowest.h"
#include "cli/print/message.h"
#include "cli/print/units.h"
#include "sys/output_file.h"

#define TRACE_EXTENSION ".fluoro"

enum {
    /* Perfetto's stack holds no more, and deeper slices corrupt all that follow. */
    PERFETTO_MOST_LEVELS = 255,
    /* They take 2 GB there, and a page gets no more than 4. */
    PERFETTO_MOST_SLICES = 10000000,
    /* The longest string that JavaScript can hold, which browsers read text into. */
    BROWSER_MOST_BYTES = 512 << 20,
    HUGE_BYTES = 1 << 30,
};

enum export_format {
    EXPORT_CHROME,
    EXPORT_PERFETTO,
    EXPORT_SPEEDSCOPE,
    EXPORT_FOLDED,
    EXPORT_PPROF,
    EXPORT_CSV,
    EXPORT_UNSET,
};

static const char *const format_names[] = {
    [EXPORT_CHROME] = "chrome", [EXPORT_PERFETTO] = "perfetto", [EXPORT_SPEEDSCOPE] = "speedscope",
    [EXPORT_FOLDED] = "folded", [EXPORT_PPROF] = "pprof",       [EXPORT_CSV] = "csv",
    [EXPORT_UNSET] = NULL,
};

static const struct format {
    struct error *(*write)(struct export_job *job);
    const char *extension, *item, *use;
    const char *starts[2]; /* tell it from other files, where its extension does not */
    bool has_paths;        /* and no single calls */
    unsigned least_call_bytes;
    /* What its viewers can load; 0 for any. */
    uint64_t most_levels, most_items, most_bytes;
} formats[] = {
    [EXPORT_CHROME] = {export_chrome, ".json", "slice", "open it at https://ui.perfetto.dev",
                       .starts = {"{\"displayTimeUnit\""}, .least_call_bytes = 110,
                       .most_levels = PERFETTO_MOST_LEVELS, .most_bytes = BROWSER_MOST_BYTES},
    [EXPORT_PERFETTO] = {export_perfetto, ".pftrace", "slice", "open it at https://ui.perfetto.dev",
                         .least_call_bytes = 22, .most_levels = PERFETTO_MOST_LEVELS,
                         .most_items = PERFETTO_MOST_SLICES},
    [EXPORT_SPEEDSCOPE] = {export_speedscope, ".speedscope.json", "slice",
                           "open it at https://www.speedscope.app", .least_call_bytes = 75,
                           .most_bytes = BROWSER_MOST_BYTES},
    [EXPORT_FOLDED] = {export_folded, ".folded", "path", "give it to flamegraph.pl or speedscope",
                       .has_paths = true, .most_bytes = BROWSER_MOST_BYTES},
    [EXPORT_PPROF] = {export_pprof, ".pb.gz", "path", "open it with `go tool pprof`",
                      .has_paths = true},
    [EXPORT_CSV] = {export_csv, ".csv", "row", "load it into DuckDB or ClickHouse",
                    .starts = {"id,parent,pid,", "call,pid,"}, .least_call_bytes = 70},
};

struct settings {
    struct selection selection;
    struct export_job job; /* as the options have it */
    enum export_format format;
    const char *output, *slowest;
};

/* trace.fluoro becomes trace.json, in the working directory. */
static char *default_output(const char *trace_path, const struct format *format)
{
    const char *name = basename(trace_path);
    const char *dot = strrchr(name, '.');
    size_t stem = dot && strcmp(dot, TRACE_EXTENSION) == 0 ? (size_t)(dot - name) : strlen(name);
    return string_format("%.*s%s", (int)stem, name, format->extension);
}

static bool is_another_kind(const char *path, const struct format *format)
{
    for (size_t i = 0; i < COUNT_OF(format->starts) && format->starts[i]; i++)
        if (file_contents(path, format->starts[i]) != CONTENTS_OTHER)
            return false;
    return format->starts[0];
}

static struct error *write_file(struct export_job *job, const struct format *format,
                                const char *path)
{
    struct output_file file;
    struct error *error = check_replaceable(path);
    if (error || (error = output_file_open(path, &file)))
        return error;
    job->fd = file.fd;
    error = format->write(job);
    if (error && error->number)
        error = error_hint(error_wrap(error, "%s", path),
                           "choose another file with -o, or a smaller part with --from and --to");
    if (!error)
        error = output_file_commit(&file);
    output_file_close(&file);
    if (error)
        return error;
    struct terminal terminal = terminal_of(stderr);
    terminal_say(&terminal, STYLE_PLAIN, "Wrote %s to %s (%s): %s",
                 format_counted(job->items, format->item).text, path, format_size(job->bytes).text,
                 format->use);
    return NULL;
}

static struct error *write_standard_output(struct export_job *job, const struct format *format)
{
    job->fd = STDOUT_FILENO;
    job->progress = is_regular_file(stdout) ? job->progress : NULL;
    auto_error struct error *error = format->write(job);
    return error && error->number != EPIPE ? take(error) : NULL;
}

/* Rounds up to a time that is short to type. */
static char *spell_round_time(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    uint64_t power = 1;
    while (ns / power >= 100)
        power *= 10;
    ns = ALIGN_UP(ns, power);
    size_t unit = 0;
    for (; ns % 1000 == 0 && unit + 1 < COUNT_OF(units); unit++)
        ns /= 1000;
    return string_format("%" PRIu64 "%s", ns, units[unit]);
}

static void warn_of_size(const struct export_job *job, const struct format *format)
{
    /* Long slices have more arguments and longer names than the average. */
    const double margin = 0.8;
    uint64_t items = job->items + job->markers;
    double excess = MAX(format->most_items ? as_real(items) / as_real(format->most_items) : 0,
                        format->most_bytes ? as_real(job->bytes) / as_real(format->most_bytes) : 0);
    if (excess <= 1)
        return;
    auto_free char *size = format->most_items ? string_format("%s slices", format_count(items).text)
                                              : string_copy(format_size(job->bytes).text);
    uint64_t room = (uint64_t)(as_real(items) / excess * margin);
    /* Each marker keeps at least the call that it is in. */
    bool has_many_markers = 4 * job->markers > room;
    room -= has_many_markers ? 0 : 2 * job->markers;
    auto_free char *time = spell_round_time(MAX(histogram_cutoff(job->durations, room), 1));
    auto_free char *remedy = format->has_paths
                                 ? string_copy("--min-time T merges short calls into their callers")
                                 : string_format("--min-time %s%s makes it fit", time,
                                                 has_many_markers ? " --no-events" : "");
    print_warning(
        "%s is more than its viewers can load: %s; or choose a part with --from and --to, "
        "--thread or --slowest",
        size, remedy);
}

/* Only the end tells which --min-time fits, but nobody should wait for gigabytes unwarned. */
static void warn_of_huge_export(const struct export_job *job, const struct settings *settings)
{
    const struct format *format = &formats[settings->format];
    bool has_every_call = selection_is_whole(&job->selection) && !job->least_ns &&
                          !settings->job.most_depth && !job->only_markers;
    double bytes = as_real(job->trace->calls) * format->least_call_bytes;
    if (has_every_call && bytes > HUGE_BYTES)
        print_warning("all %s calls will take over %s; --min-time, --slowest, --from and --to "
                      "choose fewer",
                      format_count(job->trace->calls).text, format_size((uint64_t)bytes).text);
}

static void warn_of_what_is_left_out(const struct export_job *job, const struct settings *settings)
{
    const struct format *format = &formats[settings->format];
    if (job->too_deep && !settings->job.most_depth)
        print_warning("left out %s below level %" PRIu64 ", where Perfetto ends; --depth sets it",
                      format_counted(job->too_deep, "slice").text, format->most_levels);
    if (format->most_levels && job->deepest > format->most_levels)
        print_warning("it is %s levels deep, and Perfetto may hold only %" PRIu64
                      "; without --depth it fits",
                      format_count(job->deepest).text, format->most_levels);
    bool shows_markers = settings->format == EXPORT_CHROME || settings->format == EXPORT_PERFETTO;
    if (job->markers && !shows_markers && !settings->job.only_markers)
        print_warning("%s has no place for the program's %s; `--format perfetto` and `--format csv "
                      "--only-events` have",
                      format_names[settings->format], format_counted(job->markers, "event").text);
    if (!job->items && !job->markers && job->trace->calls && !settings->job.only_markers)
        print_warning("no calls match these options");
    warn_of_lost_kernel_records(job->kernel_lost);
}

/* Checks what the trace can give, and narrows the selection to the slowest call. */
static struct error *prepare(const struct reading *reading, struct settings *settings)
{
    const struct trace *trace = reading->trace;
    struct error *error = NULL;
    if (!formats[settings->format].has_paths || settings->slowest || settings->job.least_ns)
        error = require_timed_calls(trace, "this export");
    else if (settings->format != EXPORT_PPROF)
        error = require_times(trace, "this export");
    else if (!selection_is_whole(&settings->selection))
        error = require_parts(trace);
    if (!error && (settings->job.off_cpu || settings->job.on_cpu) &&
        !(settings->format == EXPORT_FOLDED && trace->samples && !settings->selection.raw))
        error = require_switches(trace);
    if (error || !settings->slowest)
        return error;
    auto_free bool *wanted = NULL;
    cleanup_with(durations_free) struct durations durations;
    error = find_slowest(reading, &settings->selection, settings->slowest, &wanted, &durations);
    if (!error)
        select_call(trace, &durations.slowest, &settings->selection);
    return error;
}

static struct error *export_trace(struct reading *reading, void *context)
{
    struct settings *settings = context;
    struct error *error = prepare(reading, settings);
    if (error)
        return error;
    const struct format *format = &formats[settings->format];
    cleanup_with(histogram_free) struct histogram durations = {0};
    struct export_job job = settings->job;
    job.trace = reading->trace;
    job.selection = settings->selection;
    job.progress = reading->progress;
    job.most_depth = job.most_depth ?: format->most_levels;
    job.durations = &durations;
    auto_free char *path = settings->output ? string_copy(settings->output)
                                            : default_output(reading->trace->path, format);
    warn_of_huge_export(&job, settings);
    if (!settings->output && is_another_kind(path, format))
        return error_hint(error_new("%s is no export, and is left as it is", path),
                          "name the file to write with -o");
    error = means_standard_output(path) ? write_standard_output(&job, format)
                                        : write_file(&job, format, path);
    if (error)
        return error;
    warn_of_what_is_left_out(&job, settings);
    warn_of_size(&job, format);
    struct terminal terminal = terminal_of(stderr);
    print_notes(&terminal, reading->trace);
    return NULL;
}

static struct error *check_options(const void *context)
{
    const struct settings *settings = context;
    enum export_format format = settings->format;
    if (format == EXPORT_UNSET)
        return error_hint(error_new("export needs a format"),
                          "add --format perfetto or --format chrome for a timeline, or --format "
                          "folded for a flame graph");
    if (settings->job.only_markers && (format != EXPORT_CSV || settings->job.no_markers))
        return error_new("--only-events is for --format csv, without --no-events");
    if (settings->job.off_cpu && format != EXPORT_FOLDED && format != EXPORT_SPEEDSCOPE)
        return error_hint(error_new("--off-cpu is for folded and speedscope"),
                          "%s always has that time", format_names[format]);
    if (settings->job.on_cpu && (format != EXPORT_FOLDED || settings->job.off_cpu))
        return error_new("--on-cpu is for --format folded, without --off-cpu");
    return NULL;
}

static int run(char **words)
{
    struct settings settings = {.selection = SELECT_ALL, .format = EXPORT_UNSET};
    return reading_run(&export_command, words, &settings, &settings.selection, check_options,
                       export_trace);
}

static const struct command_option options[] = {
    {"format", 0, OPTION_CHOICE, offsetof(struct settings, format), "FORMAT",
     .help = "what to write", .choices = format_names},
    {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "OUT",
     .help = "where, or - for the standard output (default: the trace's name with the "
             "format's extension)"},
    {"slowest", 0, OPTION_TEXT, offsetof(struct settings, slowest), "GLOB",
     .help = "only the time of the slowest call of these functions"},
    {"min-time", 't', OPTION_DURATION, offsetof(struct settings, job.least_ns), "T",
     .help = "leave out calls that are shorter, such as 10us"},
    {"depth", 'd', OPTION_NUMBER, offsetof(struct settings, job.most_depth), "N",
     .help = "keep this many levels (default: 255 for chrome and perfetto)"},
    {"no-events", 0, OPTION_FLAG, offsetof(struct settings, job.no_markers),
     .help = "leave out the program's events, counters, frames and flows"},
    {"only-events", 0, OPTION_FLAG, offsetof(struct settings, job.only_markers),
     .help = "csv: a row for each of those, in place of the calls"},
    {"on-cpu", 0, OPTION_FLAG, offsetof(struct settings, job.on_cpu),
     .help = "in folded stacks, only the time on the CPU"},
    {"off-cpu", 0, OPTION_FLAG, offsetof(struct settings, job.off_cpu),
     .help = "folded: only the time off the CPU; speedscope: frames for it"},
    SELECTION_OPTIONS(struct settings),
    {0},
};

static const struct command_example examples[] = {
    {"fluoro export --format perfetto --min-time 10us", "the run as a timeline, in trace.pftrace"},
    {"fluoro export --format chrome --slowest processCommand", "one call, in trace.json"},
    {"fluoro export --format folded -o - | flamegraph.pl > flame.svg", "a flame graph"},
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "convert a trace for Perfetto, speedscope, pprof and others",
    .usage = "--format FORMAT [OPTION…] [FILE]",
    .description =
        "Converts FILE (default: " DEFAULT_TRACE ") for another tool.\n"
        "`perfetto`, `chrome` (also for Chrome's DevTools) and `speedscope` are timelines, by the "
        "clock as it was. `folded` and `pprof` have each path of calls with its self time. `csv` "
        "has a row for each call.",
    .options = options,
    .examples = examples,
    .most_operands = 1,
    .run = run,
};
