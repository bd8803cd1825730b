/* fluoro view: a trace on a timeline. */
#include "cli/commands/commands.h"
#include "cli/commands/view_web.h"
#include "cli/options/reading.h"
#include "cli/options/tracy_option.h"
#include "cli/print/message.h"

struct settings {
    struct selection selection;
    struct tracy_option tracy;
    struct web_option web;
};

static struct error *check_options(const struct settings *settings)
{
    struct error *error = web_option_check(&settings->web, settings->tracy.address);
    return error ? error : tracy_option_check(&settings->tracy);
}

static int run(char **words)
{
    struct settings settings = {.selection = SELECT_ALL};
    struct arguments arguments;
    if (!command_parse(&view_command, words, &settings, &arguments))
        return arguments.status;
    struct error *error = check_options(&settings);
    if (error)
        return command_misused(&view_command, error);
    struct reading reading;
    int status = reading_open(&reading, &view_command, &arguments, &settings.selection);
    if (status != EXIT_SUCCESS)
        return status;
    if (!settings.tracy.address)
        return reading_finish(&reading,
                              web_option_show(&settings.web, &reading, &settings.selection));
    error = require_timed_calls(reading.trace, "Tracy");
    if (!error)
        error = tracy_option_serve(&settings.tracy, reading.trace, &settings.selection);
    return reading_finish(&reading, error);
}

static const struct command_option options[] = {
    WEB_OPTIONS(struct settings),
    TRACY_OPTIONS(struct settings),
    SELECTION_OPTIONS(struct settings),
    {0},
};

static const struct command_example examples[] = {
    {"fluoro view", "open trace.fluoro in the browser"},
    {"fluoro view -o slow.html --from 1.2s --to 1.3s", "one file to send to a colleague"},
    {"fluoro view --tracy", "serve trace.fluoro; then press Connect in Tracy"},
    {"fluoro view --tracy=9000 --min-time 10us run.fluoro", "the longer calls, on another port"},
    {0},
};

const struct command view_command = {
    .name = "view",
    .summary = "explore a trace in the browser, or in Tracy",
    .usage = "[OPTION…] [FILE]",
    .description =
        "Opens FILE (default: " DEFAULT_TRACE ") in the browser, with a timeline, a flame "
        "graph, tables and histograms, and serves it on 127.0.0.1 until Ctrl-C. --from, "
        "--to and --thread say where the page opens, or what -o saves.\n"
        "With --tracy, serves it to the Tracy profiler or its `tracy-capture` instead, "
        "and ends once a viewer has all of it.",
    .options = options,
    .examples = examples,
    .most_operands = 1,
    .run = run,
};
