/* fluoro top: a live table of a process's hottest functions. */
#include "cli/commands/commands.h"
#include "cli/commands/top_display.h"
#include "cli/options/attach_option.h"
#include "cli/options/filter_option.h"

#define DEFAULT_BUDGET 0.1
#define DEFAULT_INTERVAL_NS 1000000000
#define DEFAULT_ROWS 20
/* The recorder writes its events out every 30 ms. */
#define LEAST_INTERVAL_NS 100000000

struct settings {
    struct filter_option filter;
    struct attach_option attach;
    uint64_t interval_ns, count, rows;
    double budget;
    enum top_key key;
    bool has_no_budget, is_plain;
};

static struct error *check_settings(const struct settings *settings, char **command)
{
    struct error *err = attach_option_check(&settings->attach, *command);
    if (err)
        return err;
    if (settings->has_no_budget && settings->budget > 0)
        return error_new("give --budget or --no-budget, not both");
    if (settings->interval_ns < LEAST_INTERVAL_NS)
        return error_hint(error_new("--interval: that is too short to measure"),
                          "give 100ms or more");
    return NULL;
}

static int top(const struct settings *settings, char **command)
{
    struct error *err = check_settings(settings, command);
    if (err)
        return command_misused(&top_command, err);
    struct filter filter = {0};
    filter_option_apply(&settings->filter, &filter);
    double budget =
        settings->budget > 0 || settings->has_no_budget ? settings->budget : DEFAULT_BUDGET;
    struct top_options options = {
        .monitor = {.record = {.command = command,
                               .filter = &filter,
                               .kernel = KERNEL_LEVEL_SWITCHES,
                               .takes_samples = true,
                               .budget = budget},
                    .interval_ns = settings->interval_ns},
        .view = {.key = settings->key, .budget = budget},
        .count = settings->count,
        .rows = settings->rows,
        .is_plain = settings->is_plain,
    };
    attach_option_apply(&settings->attach, &options.monitor.record);
    int status = top_display(&options);
    filter_free(&filter);
    return status;
}

static int run(char **words)
{
    struct settings settings = {.interval_ns = DEFAULT_INTERVAL_NS, .rows = DEFAULT_ROWS};
    struct arguments arguments;
    int status = command_parse(&top_command, words, &settings, &arguments)
                     ? top(&settings, arguments.operands)
                     : arguments.status;
    attach_option_free(&settings.attach);
    command_free_lists(&top_command, &settings);
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "watch a live process's hottest functions",
    .usage = "[OPTION…] (-p PID | [--] PROGRAM [ARG…])",
    .description = "Shows a live table of functions, with self time, calls a second and p99, and "
                   "writes no file. q or Ctrl-C leaves an attached process as it was, and ends a "
                   "launched program. Without a terminal, it prints a plain table each interval.",
    .options =
        (const struct command_option[]){
            ATTACH_OPTIONS(struct settings),
            {"budget", 0, OPTION_SHARE, offsetof(struct settings, budget), "N%",
             .help = "hold the slowdown to this, by muting functions (default: 10%)"},
            {"no-budget", 0, OPTION_FLAG, offsetof(struct settings, has_no_budget),
             .help = "mute nothing, whatever it costs"},
            FUNCTION_OPTIONS(struct settings),
            MODULE_OPTION(struct settings),
            {"sort", 0, OPTION_CHOICE, offsetof(struct settings, key), "COLUMN",
             .help = "the order at the start (default: self)", .choices = top_key_names},
            {"interval", 'i', OPTION_DURATION, offsetof(struct settings, interval_ns), "T",
             .help = "how long each table measures (default: 1s)"},
            {"count", 'n', OPTION_NUMBER, offsetof(struct settings, count), "N",
             .help = "quit after this many tables"},
            {"plain", 0, OPTION_FLAG, offsetof(struct settings, is_plain),
             .help = "print plain tables, also on a terminal"},
            {"rows", 0, OPTION_NUMBER, offsetof(struct settings, rows), "N",
             .help = "the functions in a plain table (default: 20)"},
            {0}},
    .examples =
        (const struct command_example[]){
            {"fluoro top -p 4121", "watch a live server"},
            {"fluoro top -f '*Command' --sort p99 -- redis-server", "start one, and watch a part"},
            {"fluoro top -p 4121 -i 10s -n 6 >top.log", "log a minute"},
            {0}},
    .runs_program = true,
    .usage_status = STATUS_OWN_FAILURE,
    .run = run,
};
