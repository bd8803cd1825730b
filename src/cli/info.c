/* fluoro info: what a trace holds. */
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/units.h"
#include "trace/reader.h"

static int run(char **words)
{
    struct arguments arguments;
    if (!command_parse(&info_command, words, NULL, &arguments))
        return arguments.status;
    auto_trace struct trace *trace = NULL;
    const char *path = arguments.operand_count ? arguments.operands[0] : "trace.fluoro";
    struct error *error = trace_open(path, NULL, &trace);
    if (!error)
        printf("%s calls\n", format_count(trace->calls).text);
    return exit_status_of(error);
}

const struct command info_command = {
    .name = "info",
    .summary = "describe a trace",
    .usage = "[FILE]",
    .description = "Counts the calls of a trace.",
    .options = (const struct command_option[]){{0}},
    .most_operands = 1,
    .run = run,
};
