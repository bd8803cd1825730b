/* fluoro diff: what changed between two recordings. */
#include "cli/commands/diff.h"

#include "analysis/matching.h"
#include "cli/commands/commands.h"
#include "cli/options/quantity.h"
#include "cli/print/message.h"

static struct error *parse_most_growth(const char *text, void *field)
{
    struct growth_limit *limit = field;
    limit->is_given = true;
    return parse_share(text, &limit->share);
}

static struct error *check_options(const struct diff *diff, const struct arguments *arguments)
{
    if (arguments->operand_count != SIDES)
        return error_hint(
            error_new("diff needs two traces"),
            "the one that `record` replaced is kept, so try `fluoro diff " DEFAULT_TRACE
            ".old " DEFAULT_TRACE "`");
    if (diff->top && diff->all)
        return error_new("--top and --all contradict each other: choose one");
    return NULL;
}

static struct error *compare(struct diff *diff, struct progress *progress)
{
    struct profile profiles[SIDES] = {0};
    struct compared_trace compared[SIDES];
    uint32_t *groups[SIDES];
    size_t group_count = match_traces(diff->traces, groups);
    struct error *error = NULL;
    for (enum side side = 0; side < SIDES && !error; side++) {
        struct trace *trace = diff->traces[side];
        if (!selection_is_whole(&diff->selection))
            error = require_parts(trace);
        if (!error)
            error = profile_build_with_variance(trace, &diff->selection, COMPARISON_LUMP_NS,
                                                progress, &profiles[side]);
        compared[side] = (struct compared_trace){trace, &profiles[side], groups[side]};
    }
    if (!error)
        diff->comparison = compare_profiles(compared, group_count);
    for (enum side side = 0; side < SIDES; side++) {
        profile_free(&profiles[side]);
        free(groups[side]);
    }
    return error;
}

/* A check must not pass because part of the run is missing. */
static struct error *check_growth(const struct diff *diff)
{
    const struct comparison *comparison = &diff->comparison;
    if (comparison->growth > diff->fail_above.share)
        return error_new("%s grew by %.1f%%, which is above %g%%",
                         comparison->whole.is_timed ? "the time" : "the number of calls",
                         100 * comparison->growth, 100 * diff->fail_above.share);
    for (enum side side = 0; side < SIDES; side++) {
        const struct trace *trace = diff->traces[side];
        if (trace->cut || trace->damaged || trace->lost_events || count_muted_functions(trace))
            return error_hint(
                error_new("%s lacks some of its calls, so --fail-above cannot judge", trace->path),
                "record it again, to its end and without --budget");
    }
    return NULL;
}

static int run(char **words)
{
    struct diff diff = {.selection = SELECT_ALL};
    struct arguments arguments;
    if (!command_parse(&diff_command, words, &diff, &arguments))
        return arguments.status;
    struct error *error = check_options(&diff, &arguments);
    if (error)
        return command_misused(&diff_command, error);
    struct reading readings[SIDES];
    for (enum side side = 0; side < SIDES; side++) {
        struct arguments one = {arguments.operands + side, .operand_count = 1};
        int status = reading_open(&readings[side], &diff_command, &one, &diff.selection);
        if (status != EXIT_SUCCESS) {
            trace_close(diff.traces[BEFORE]);
            return status;
        }
        diff.traces[side] = readings[side].trace;
    }

    error = compare(&diff, readings[AFTER].progress);
    if (!error) {
        error = diff.fail_above.is_given ? check_growth(&diff) : NULL;
        if (diff.format == REPORT_TABLE)
            diff_print_table(&diff);
        else
            diff_write_rows(&diff, error != NULL);
        fflush(stdout);
    }
    vector_free(&diff.comparison.changes);
    for (enum side side = 0; side < SIDES; side++)
        reading_finish(&readings[side], NULL);
    return exit_status_of(error);
}

static const struct command_option options[] = {
    {"fail-above", 0, OPTION_QUANTITY, offsetof(struct diff, fail_above), "N%",
     .parse = parse_most_growth, .help = "exit with 1 if the time surely grew by more than this"},
    {"top", 'n', OPTION_NUMBER, offsetof(struct diff, top), "N",
     .help = "show this many functions"},
    {"all", 'a', OPTION_FLAG, offsetof(struct diff, all),
     .help = "show them all, also the unchanged, as CSV and JSON do"},
    {"format", 0, OPTION_CHOICE, offsetof(struct diff, format), "FORMAT",
     .help = "the form of the output", .choices = report_format_names},
    SELECTION_OPTIONS(struct diff),
    {0},
};

static const struct command_example examples[] = {
    {"fluoro diff trace.fluoro.old trace.fluoro", "what changed since the recording before"},
    {"fluoro diff --fail-above 5% main.fluoro branch.fluoro", "a check for CI"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "show what changed between two recordings",
    .usage = "[OPTION…] BEFORE AFTER",
    .description = "Matches the functions of two recordings, also across rebuilds. It leads with "
                   "the changes in self time that exceed their noise, and then gives the exact "
                   "changes in calls.",
    .options = options,
    .examples = examples,
    .most_operands = SIDES,
    .run = run,
};
