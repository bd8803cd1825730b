/* fluoro report: where the time went. */
#include "cli/commands/report.h"

#include "analysis/contents.h"
#include "cli/commands/commands.h"

const char *const report_sort_names[] = {
    [SORT_CPU] = "cpu",         [SORT_WAIT] = "wait",   [SORT_SELF] = "self",
    [SORT_TOTAL] = "total",     [SORT_CALLS] = "calls", [SORT_MIN] = "min",
    [SORT_P50] = "p50",         [SORT_P99] = "p99",     [SORT_MAX] = "max",
    [SORT_OFF_CPU] = "off-cpu", [SORT_NAME] = "name",   [SORT_MODULE] = "module",
    [SORT_UNSET] = NULL,
};

const char *const report_format_names[] = {
    [REPORT_TABLE] = "table",
    [REPORT_CSV] = "csv",
    [REPORT_JSON] = "json",
    NULL,
};

/* The option that chose it, or NULL for the usual view. */
static const char *view_name(const struct report *report)
{
    if (report->tree)
        return "--tree";
    if (report->callers)
        return "--callers";
    return report->histogram ? "--hist" : NULL;
}

static struct error *check_options(const void *context)
{
    const struct report *report = context;
    if (report->tree + !!report->callers + !!report->histogram > 1)
        return error_new("--tree, --callers and --hist are different views: choose one");
    if (report->top && report->all)
        return error_new("--top and --all contradict each other: choose one");
    if (view_name(report) && report->sort != SORT_UNSET && report->sort != SORT_TOTAL)
        return error_hint(error_new("%s is always sorted by total time", view_name(report)),
                          "leave out --sort");
    return NULL;
}

static struct error *check_trace(const struct report *report)
{
    const struct trace *trace = report->trace;
    if (report->sort == SORT_OFF_CPU && !report->has_switches)
        return require_switches(trace);
    if (report->histogram)
        return require_timed_calls(trace, view_name(report));
    if (view_name(report))
        return require_times(trace, view_name(report));
    return selection_is_whole(&report->selection) ? NULL : require_parts(trace);
}

static struct error *show_view(struct reading *reading, void *context)
{
    struct report *report = context;
    report->trace = reading->trace;
    report->progress = reading->progress;
    report->terminal = terminal_of(stdout);
    report->has_switches = trace_has_switches(report->trace);
    struct error *error = check_trace(report);
    if (error)
        return error;
    if (report->tree)
        return report_tree(report);
    if (report->histogram)
        return report_histogram(report);
    return report->callers ? report_callers(report) : report_functions(report);
}

static int run(char **words)
{
    struct report report = {.selection = SELECT_ALL, .sort = SORT_UNSET};
    return reading_run(&report_command, words, &report, &report.selection, check_options,
                       show_view);
}

static const struct command_option options[] = {
    {"sort", 's', OPTION_CHOICE, offsetof(struct report, sort), "COLUMN",
     .help = "the order of the functions", .choices = report_sort_names},
    {"tree", 0, OPTION_FLAG, offsetof(struct report, tree), .help = "show the call tree"},
    {"callers", 0, OPTION_TEXT, offsetof(struct report, callers), "GLOB",
     .help = "show who calls these functions"},
    {"hist", 0, OPTION_TEXT, offsetof(struct report, histogram), "GLOB",
     .help = "draw how long the single calls of these functions took"},
    {"top", 'n', OPTION_NUMBER, offsetof(struct report, top), "N",
     .help = "show this many functions or paths"},
    {"all", 'a', OPTION_FLAG, offsetof(struct report, all),
     .help = "show them all, as CSV and JSON do"},
    {"format", 0, OPTION_CHOICE, offsetof(struct report, format), "FORMAT",
     .help = "the form of the output", .choices = report_format_names},
    SELECTION_OPTIONS(struct report),
    {0},
};

static const struct command_example examples[] = {
    {"fluoro report --sort calls --top 10", "the ten functions that are called most"},
    {"fluoro report --tree --from 200ms --to 300ms", "the call tree of a tenth of a second"},
    {"fluoro report --callers 'sqlite3Btree*'", "who calls these functions"},
    {"fluoro report --hist processCommand", "a histogram of its latency"},
    {"fluoro report --format json run.fluoro", "every function, for a script"},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "show where the time went",
    .usage = "[OPTION…] [FILE]",
    .description =
        "Shows the 25 functions with the most time on the CPU in FILE (default: " DEFAULT_TRACE
        "), and then those that waited most. Self time is spent in a function itself, "
        "working or waiting, and total time includes what it calls; p50, p99 and max are "
        "of single timed calls. The cost of tracing is taken out.",
    .options = options,
    .examples = examples,
    .most_operands = 1,
    .run = run,
};
