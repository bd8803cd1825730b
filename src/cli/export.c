/* fluoro export: a trace in the format of another tool. */
#include "export/export.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/message.h"
#include "cli/reading.h"
#include "cli/units.h"
#include "os/output_file.h"

#define TRACE_EXTENSION ".fluoro"

enum {
    /* Perfetto's stack holds no more, and deeper slices corrupt all that follow. */
    VIEWER_MOST_LEVELS = 255,
    /* The longest string that JavaScript can hold, which browsers read the JSON into. */
    VIEWER_MOST_BYTES = 512 << 20,
};

enum export_format {
    EXPORT_CHROME,
    EXPORT_FOLDED,
    EXPORT_UNSET,
};

static const char *const format_names[] = {
    [EXPORT_CHROME] = "chrome",
    [EXPORT_FOLDED] = "folded",
    [EXPORT_UNSET] = NULL,
};

static const struct format {
    struct error *(*write)(struct export_job *job);
    const char *extension, *item, *use;
    bool is_timeline;
} formats[] = {
    [EXPORT_CHROME] = {export_chrome, ".json", "slice", "open it at https://ui.perfetto.dev", true},
    [EXPORT_FOLDED] = {export_folded, ".folded", "path", "give it to flamegraph.pl or speedscope",
                       false},
};

struct settings {
    struct selection selection;
    enum export_format format;
    const char *output;
    uint64_t most_depth;
};

/* trace.fluoro becomes trace.json, in the working directory. */
static char *default_output(const char *trace_path, const struct format *format)
{
    const char *name = basename(trace_path);
    const char *dot = strrchr(name, '.');
    size_t stem = dot && strcmp(dot, TRACE_EXTENSION) == 0 ? (size_t)(dot - name) : strlen(name);
    return string_format("%.*s%s", (int)stem, name, format->extension);
}

/* This one or another: `-o run.fluoro` is an easy slip, and a recording may not be repeatable. */
static bool is_a_trace(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    auto_trace struct trace *trace = NULL;
    auto_error struct error *error = trace_open(path, NULL, &trace);
    return !error;
}

static struct error *write_file(struct export_job *job, const struct format *format,
                                const char *path)
{
    if (is_a_trace(path))
        return error_hint(error_new("%s is a trace, and an export would destroy it", path),
                          "-o names the file to write; the trace to read is the last argument");
    struct output_file file;
    struct error *error = output_file_open(path, false, &file);
    if (error)
        return error;
    job->fd = file.fd;
    error = format->write(job);
    if (error && error->number)
        error = error_hint(error_wrap(error, "%s", path),
                           "choose another file with -o, or a smaller part with --from and --to");
    if (!error)
        error = output_file_commit(&file, false);
    output_file_close(&file);
    if (error)
        return error;
    struct terminal terminal = terminal_of(stderr);
    auto_free char *summary =
        string_format("Wrote %s %s%s to %s (%s): %s", format_count(job->items).text, format->item,
                      plural(job->items), path, format_size(job->bytes).text, format->use);
    terminal_print_line(&terminal, STYLE_PLAIN, summary);
    return NULL;
}

static struct error *write_standard_output(struct export_job *job, const struct format *format)
{
    job->fd = STDOUT_FILENO;
    job->progress = is_regular_file(stdout) ? job->progress : NULL;
    auto_error struct error *error = format->write(job);
    return error && error->number != EPIPE ? take(error) : NULL;
}

static void warn_of_viewer_limits(const struct export_job *job, const struct settings *settings)
{
    if (job->too_deep && !settings->most_depth)
        print_warning("left out %s slice%s below level %d, where Perfetto ends; --depth sets it",
                      format_count(job->too_deep).text, plural(job->too_deep), VIEWER_MOST_LEVELS);
    if (job->bytes > VIEWER_MOST_BYTES)
        print_warning("%s is more than most viewers can load; choose a part with --from and --to, "
                      "--thread or --depth",
                      format_size(job->bytes).text);
}

static struct error *export_trace(const struct reading *reading, const struct settings *settings)
{
    const struct format *format = &formats[settings->format];
    struct export_job job = {
        .trace = reading->trace,
        .selection = settings->selection,
        .progress = reading->progress,
        .most_depth = settings->most_depth ? settings->most_depth : VIEWER_MOST_LEVELS,
    };
    auto_free char *path = settings->output ? string_copy(settings->output)
                                            : default_output(reading->trace->path, format);
    /* /dev/stdout may lead to a file that the shell has opened, which must not be replaced. */
    bool is_standard = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    struct error *error =
        is_standard ? write_standard_output(&job, format) : write_file(&job, format, path);
    if (error)
        return error;
    warn_of_lost_kernel_records(job.kernel_lost);
    if (format->is_timeline)
        warn_of_viewer_limits(&job, settings);
    struct terminal terminal = terminal_of(stderr);
    print_notes(&terminal, reading->trace);
    return NULL;
}

static struct error *check_options(const struct settings *settings)
{
    if (settings->format == EXPORT_UNSET)
        return error_hint(
            error_new("export needs a format"),
            "add --format chrome for a timeline, or --format folded for a flame graph");
    if (settings->most_depth && !formats[settings->format].is_timeline)
        return error_new("--depth is for timelines; %s has every path",
                         format_names[settings->format]);
    return NULL;
}

static int run(char **words)
{
    struct settings settings = {.selection = SELECT_ALL, .format = EXPORT_UNSET};
    struct arguments arguments;
    if (!command_parse(&export_command, words, &settings, &arguments))
        return arguments.status;
    struct error *error = check_options(&settings);
    if (error)
        return command_misused(&export_command, error);
    struct reading reading;
    int status = reading_open(&reading, &export_command, &arguments, &settings.selection);
    if (status != EXIT_SUCCESS)
        return status;
    error = require_timed_calls(reading.trace, "this format");
    return reading_finish(&reading, error ? error : export_trace(&reading, &settings));
}

static const struct command_option options[] = {
    {"format", 0, OPTION_CHOICE, offsetof(struct settings, format), "FORMAT",
     .help = "what to write", .choices = format_names},
    {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "OUT",
     .help = "where, or - for the standard output (default: the trace's name with .json or "
             ".folded)"},
    {"depth", 'd', OPTION_NUMBER, offsetof(struct settings, most_depth), "N",
     .help = "keep this many levels of a timeline (default: 255)"},
    SELECTION_OPTIONS(struct settings),
    {0},
};

static const struct command_example examples[] = {
    {"fluoro export --format chrome --from 100ms --to 120ms",
     "20 ms as a timeline for Perfetto, in trace.json"},
    {"fluoro export --format folded -o - | flamegraph.pl > flame.svg", "a flame graph"},
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "convert a trace for Perfetto or a flame graph",
    .usage = "--format FORMAT [OPTION…] [FILE]",
    .description =
        "Converts FILE (default: " DEFAULT_TRACE ") for another tool.\n"
        "`chrome` is a timeline, by the clock as it was, for Perfetto, Chrome's DevTools "
        "and speedscope. `folded` has a line for each path of calls, with its self time "
        "in nanoseconds.",
    .options = options,
    .examples = examples,
    .most_operands = 1,
    .run = run,
};
