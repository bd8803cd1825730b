/* fluoro view: a trace on a timeline. */
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/reading.h"
#include "cli/tracy_option.h"

struct settings {
    struct selection selection;
    struct tracy_option tracy;
};

static struct error *check_options(const struct settings *settings)
{
    if (!settings->tracy.address)
        return error_hint(error_new("view has no web page yet, and needs --tracy"),
                          "add --tracy to serve the trace to the Tracy profiler, or write a "
                          "timeline with `fluoro export --format chrome`");
    return tracy_option_check(&settings->tracy);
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
    error = require_timed_calls(reading.trace, "Tracy");
    if (!error)
        error = tracy_option_serve(&settings.tracy, reading.trace, &settings.selection);
    return reading_finish(&reading, error);
}

static const struct command_option options[] = {
    TRACY_OPTIONS(struct settings),
    SELECTION_OPTIONS(struct settings),
    {0},
};

static const struct command_example examples[] = {
    {"fluoro view --tracy", "serve trace.fluoro; then press Connect in Tracy"},
    {"fluoro view --tracy=9000 --min-time 10us run.fluoro", "the longer calls, on another port"},
    {0},
};

const struct command view_command = {
    .name = "view",
    .summary = "show a trace in the Tracy profiler",
    .usage = "--tracy[=ADDR:PORT] [OPTION…] [FILE]",
    .description = "Serves FILE (default: " DEFAULT_TRACE ") to the Tracy profiler or its "
                   "`tracy-capture`, by the clock as it was, and ends once a viewer has all of it.",
    .options = options,
    .examples = examples,
    .most_operands = 1,
    .run = run,
};
