/* fluoro replay: the calls in the order that they happened. */
#include "base/nearest.h"
#include "cli/commands/commands.h"
#include "cli/commands/replay_lines.h"
#include "cli/commands/replay_slowest.h"
#include "cli/options/quantity.h"
#include "cli/print/pager.h"
#include "cli/print/units.h"

/* Holds the folded lines of thousands of threads, so that most traces are read once. */
enum {
    MOST_WAITING_BYTES = 128 << 20
};

struct settings {
    struct selection selection;
    struct replay_options options;
    const char *slowest, *blocks, *call;
    bool no_pager;
};

static struct error *page_replay(const struct reading *reading, const struct settings *settings,
                                 const struct replay_options *options)
{
    /* Progress would be drawn among the lines, unless they go to a file. */
    struct progress *progress = is_regular_file(stdout) ? reading->progress : NULL;
    struct pager pager = pager_open(!settings->no_pager);
    struct error *error =
        print_replay(reading->trace, &settings->selection, options, &pager.terminal, progress);
    pager_close(&pager);
    return error;
}

/* 0 unless the text is a number. */
static uint64_t call_number(const char *text)
{
    uint64_t number;
    auto_error struct error *error = parse_count(text, &number);
    return error ? 0 : number;
}

static struct error *bad_call(const char *text)
{
    struct nearest nearest = {.typed = text};
    nearest_offer(&nearest, "slowest");
    nearest_offer(&nearest, "all");
    struct error *error = error_new("--call cannot be '%s'", text);
    return nearest.count ? error_hint(error, "did you mean %s?", nearest.words[0])
                         : error_hint(error, "give a number from 1, slowest or all");
}

static struct error *choose_call(const struct reading *reading, const struct settings *settings,
                                 struct replay_options *options)
{
    if (settings->call && strcmp(settings->call, "all") == 0)
        return NULL;
    cleanup_with(durations_free) struct durations durations;
    struct error *error = durations_find(reading->trace, &settings->selection, options->wanted,
                                         reading->progress, &durations);
    uint64_t calls = 0;
    vector_each (function, &durations.functions)
        calls += function->calls;
    /* Code that was only stepped through has blocks but no calls. */
    if (error || (!calls && !settings->call))
        return error;
    options->call = settings->call ? call_number(settings->call) : 1;
    options->call = options->call ? options->call : durations.slowest.number;
    if (!calls || options->call > calls)
        return error_hint(error_new("'%s' has only %s here", settings->blocks,
                                    format_counted(calls, "call").text),
                          "--call counts from 1, within --from, --to and --thread");
    return NULL;
}

static struct error *replay_blocks(const struct reading *reading, const struct settings *settings)
{
    struct trace *trace = reading->trace;
    cleanup_with(block_graphs_free) struct block_graphs graphs = {0};
    trace->damaged |= !block_graphs_load(&graphs, &trace->described);
    if (!graphs.all.count)
        return error_hint(error_new("%s holds no basic blocks", trace->path),
                          "record them with --blocks GLOB or --step GLOB");
    auto_free bool *wanted = NULL;
    struct error *error = match_functions(trace, settings->blocks, &wanted);
    struct replay_options options = settings->options;
    options.graphs = &graphs;
    options.wanted = wanted;
    if (!error)
        error = choose_call(reading, settings, &options);
    return error ? error : page_replay(reading, settings, &options);
}

static struct error *check_options(const void *context)
{
    const struct settings *settings = context;
    const struct replay_options *options = &settings->options;
    const char *call = settings->call;
    if (settings->slowest && settings->blocks)
        return error_hint(error_new("--slowest and --blocks are different views"),
                          "for the blocks of the slowest call, give --blocks GLOB --call slowest");
    if (settings->slowest && (options->most_depth || options->least_ns || options->no_markers))
        return error_hint(error_new("--slowest chooses its own lines, to fill one screen"),
                          "for more, replay the --from and --to that it ends with");
    if (call && !settings->blocks)
        return error_new("--call chooses among the calls of --blocks GLOB, which is missing");
    if (call && !call_number(call) && strcmp(call, "slowest") != 0 && strcmp(call, "all") != 0)
        return bad_call(call);
    return NULL;
}

static struct error *show_view(struct reading *reading, void *context)
{
    const struct settings *settings = context;
    struct error *error = require_timed_calls(reading->trace, "replay");
    if (error)
        return error;
    if (settings->slowest)
        return replay_slowest(reading, &settings->selection, settings->slowest);
    if (settings->blocks)
        return replay_blocks(reading, settings);
    return page_replay(reading, settings, &settings->options);
}

static int run(char **words)
{
    struct settings settings = {
        .selection = SELECT_ALL,
        .options.most_waiting_bytes = MOST_WAITING_BYTES,
    };
    return reading_run(&replay_command, words, &settings, &settings.selection, check_options,
                       show_view);
}

static const struct command_option options[] = {
    {"slowest", 0, OPTION_TEXT, offsetof(struct settings, slowest), "GLOB",
     .help = "explain the slowest call of these functions, beside a typical one"},
    {"blocks", 0, OPTION_TEXT, offsetof(struct settings, blocks), "GLOB",
     .help = "show one call of these functions, with its basic blocks in order"},
    {"call", 0, OPTION_TEXT, offsetof(struct settings, call), "N",
     .help = "which call for --blocks: a number (default: 1), slowest or all"},
    {"depth", 'd', OPTION_NUMBER, offsetof(struct settings, options.most_depth), "N",
     .help = "show only this many levels"},
    {"min-time", 't', OPTION_DURATION, offsetof(struct settings, options.least_ns), "T",
     .help = "leave out calls that are shorter, such as 10us"},
    {"no-events", 0, OPTION_FLAG, offsetof(struct settings, options.no_markers),
     .help = "leave out the program's events, counters, frames and flows"},
    {"no-pager", 0, OPTION_FLAG, offsetof(struct settings, no_pager),
     .help = "print straight to the terminal"},
    SELECTION_OPTIONS(struct settings),
    {0},
};

static const struct command_example examples[] = {
    {"fluoro replay --slowest processCommand", "why its slowest call was slow"},
    {"fluoro replay --blocks is_prime --call 97", "the path that one call took"},
    {"fluoro replay --min-time 1ms", "the outline of the run"},
    {"fluoro replay --from 120ms --to 120.1ms --thread 4121", "every call of one moment"},
    {0},
};

const struct command replay_command = {
    .name = "replay",
    .summary = "show the calls in the order that they happened",
    .usage = "[OPTION…] [FILE]",
    .description = "Shows the calls in FILE (default: " DEFAULT_TRACE
                   ") as an indented tree, thread by thread. Repeats are folded into one line, "
                   "`name ×100`, with the time of them all. A call with very many lines beneath it "
                   "opens with `{`, and has its time at the `}`.",
    .options = options,
    .examples = examples,
    .most_operands = 1,
    .run = run,
};
