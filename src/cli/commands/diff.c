/* fluoro diff: what changed between two recordings. */
#include "cli/commands/diff.h"

#include <dirent.h>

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
    const struct gate *gate = &diff->gate;
    if (!gate->limit.is_given && (gate->watched || gate->with_waiting || gate->status))
        return error_hint(error_new("--watch, --with-waiting and --status are for the check"),
                          "add --fail-above, as in --fail-above 5%%");
    if (diff->top && diff->all)
        return error_new("--top and --all contradict each other: choose one");
    return NULL;
}

static struct error *build_profile(const struct diff *diff, const struct reading *reading,
                                   struct profile *profile)
{
    struct error *error =
        selection_is_whole(&diff->selection) ? NULL : require_parts(reading->trace);
    return error
               ?: profile_build_with_variance(reading->trace, &diff->selection, COMPARISON_LUMP_NS,
                                              reading->progress, profile);
}

static int open_run(const struct diff *diff, char *path, struct reading *reading)
{
    return reading_open(reading, &diff_command, &(struct arguments){&path, .operand_count = 1},
                        &diff->selection);
}

static int measure_run(struct diff *diff, enum side side, char *path)
{
    struct reading reading;
    int status = open_run(diff, path, &reading);
    if (status != EXIT_SUCCESS)
        return status;
    struct profile profile = {0};
    struct error *error = build_profile(diff, &reading, &profile);
    if (!error)
        gate_add_run(&diff->gate, side, reading.trace, &profile);
    profile_free(&profile);
    trace_close(reading.trace);
    return exit_status_of(error);
}

static int has_trace_suffix(const struct dirent *entry)
{
    return strcmp(strrchr(entry->d_name, '.') ?: "", ".fluoro") == 0;
}

/* A folder holds several runs. Each is measured, one at a time, and the median one is opened. */
static int open_side(struct diff *diff, enum side side, char *operand, struct reading *reading)
{
    struct dirent **entries;
    int count = scandir(operand, &entries, has_trace_suffix, alphasort);
    if (count < 0)
        return open_run(diff, operand, reading);
    const char *slash = operand[strlen(operand) - 1] == '/' ? "" : "/";
    auto_vector VECTOR(char *) paths = {0};
    for (int i = 0; i < count; i++) {
        vector_push(&paths, string_format("%s%s%s", operand, slash, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    if (!count)
        return exit_status_of(error_hint(error_new("the folder %s holds no run", operand),
                                         "record them with -o %s%s1.fluoro, and so on", operand,
                                         slash));
    int status = EXIT_SUCCESS;
    for (int i = 0; i < count && status == EXIT_SUCCESS; i++)
        status = measure_run(diff, side, paths.items[i]);
    if (status == EXIT_SUCCESS)
        status = open_run(diff, paths.items[gate_median_run(&diff->gate, side)], reading);
    vector_each (path, &paths)
        free(*path);
    return status;
}

static struct error *compare(struct diff *diff, const struct reading readings[SIDES])
{
    struct profile profiles[SIDES] = {0};
    struct compared_trace compared[SIDES];
    uint32_t *groups[SIDES];
    size_t group_count = match_traces(diff->traces, groups);
    struct error *error = NULL;
    for (enum side side = 0; side < SIDES && !error; side++) {
        error = build_profile(diff, &readings[side], &profiles[side]);
        compared[side] = (struct compared_trace){diff->traces[side], &profiles[side], groups[side]};
        if (!error && !diff->gate.runs[side].count)
            gate_add_run(&diff->gate, side, diff->traces[side], &profiles[side]);
    }
    if (!error)
        diff->comparison = compare_profiles(compared, group_count);
    for (enum side side = 0; side < SIDES; side++) {
        profile_free(&profiles[side]);
        free(groups[side]);
    }
    return error;
}

static int show(struct diff *diff, struct reading readings[SIDES])
{
    struct error *error = compare(diff, readings);
    if (!error) {
        error = gate_judge(&diff->gate);
        if (diff->format == REPORT_TABLE)
            diff_print_table(diff);
        else
            diff_write_rows(diff);
        fflush(stdout);
    }
    vector_free(&diff->comparison.changes);
    for (enum side side = 0; side < SIDES; side++)
        reading_finish(&readings[side], NULL);
    int status = exit_status_of(error);
    return diff->gate.verdict == VERDICT_INCONCLUSIVE ? EXIT_INCONCLUSIVE : status;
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
    struct reading readings[SIDES] = {0};
    int status = EXIT_SUCCESS;
    for (enum side side = 0; side < SIDES && status == EXIT_SUCCESS; side++) {
        status = open_side(&diff, side, arguments.operands[side], &readings[side]);
        diff.traces[side] = readings[side].trace;
    }
    if (status == EXIT_SUCCESS)
        status = show(&diff, readings);
    else
        trace_close(diff.traces[BEFORE]);
    gate_free(&diff.gate);
    return status;
}

static const struct command_option options[] = {
    {"fail-above", 0, OPTION_QUANTITY, offsetof(struct diff, gate.limit), "N%",
     .parse = parse_most_growth,
     .help = "exit with 1 if the CPU time grew by more, and with 3 if noise leaves that open"},
    {"watch", 0, OPTION_TEXT, offsetof(struct diff, gate.watched), "GLOB",
     .help = "check only this function, with all that it calls"},
    {"with-waiting", 0, OPTION_FLAG, offsetof(struct diff, gate.with_waiting),
     .help = "check the time spent waiting too"},
    {"status", 0, OPTION_NUMBER, offsetof(struct diff, gate.status), "N",
     .help = "the exit status that each run must have (default: 0)"},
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
    {"fluoro diff --fail-above 5% --watch main before/ after/", "the same on several runs of each"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "show what changed between two recordings",
    .usage = "[OPTION…] BEFORE AFTER",
    .description = "Matches the functions of two recordings, also across rebuilds. It leads with "
                   "the changes in self time that exceed their noise, and then gives the exact "
                   "changes in calls. Either side may be a folder of several runs.",
    .options = options,
    .examples = examples,
    .most_operands = SIDES,
    .run = run,
};
