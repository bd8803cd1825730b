/* fluoro top: a live table of a process's hottest functions. */
#include <limits.h>

#include "cli/commands.h"
#include "cli/top_display.h"

#define DEFAULT_BUDGET 0.1
#define DEFAULT_INTERVAL_NS 1000000000
#define DEFAULT_ROWS 20
/* The recorder writes its events out every 30 ms. */
#define LEAST_INTERVAL_NS 100000000

struct settings {
    word_list only, except, modules;
    uint64_t pid, interval_ns, count, rows;
    double budget;
    enum top_key key;
    bool has_no_budget, is_plain, trusts_seccomp;
};

static struct error *check_settings(const struct settings *settings, char **command)
{
    if (!*command == !settings->pid)
        return *command ? error_new("give a program or -p, not both")
                        : error_new("name a program to watch, or a process with -p");
    if (settings->pid > INT_MAX)
        return error_new("-p: that is no process id");
    if (!settings->pid && settings->trusts_seccomp)
        return error_hint(error_new("--trust-seccomp is for a process that is running already"),
                          "name one with -p");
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
    vector_each (glob, &settings->only)
        filter_add_pattern(&filter, PATTERN_ONLY, *glob);
    vector_each (glob, &settings->except)
        filter_add_pattern(&filter, PATTERN_EXCEPT, *glob);
    vector_each (glob, &settings->modules)
        filter_add_pattern(&filter, PATTERN_MODULE, *glob);
    double budget =
        settings->budget > 0 || settings->has_no_budget ? settings->budget : DEFAULT_BUDGET;
    int status = top_display(&(struct top_options){
        .monitor = {.record = {.command = command,
                               .filter = &filter,
                               .kernel = KERNEL_LEVEL_SWITCHES,
                               .budget = budget,
                               .pid = (int)settings->pid,
                               .trusts_seccomp = settings->trusts_seccomp},
                    .interval_ns = settings->interval_ns},
        .view = {.key = settings->key, .budget = budget},
        .count = settings->count,
        .rows = settings->rows,
        .is_plain = settings->is_plain,
    });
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
    vector_free(&settings.only);
    vector_free(&settings.except);
    vector_free(&settings.modules);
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
            {"pid", 'p', OPTION_NUMBER, offsetof(struct settings, pid), "PID",
             .help = "attach to this process, and leave it as it was"},
            {"trust-seccomp", 0, OPTION_FLAG, offsetof(struct settings, trusts_seccomp),
             .help = "attach though it has a seccomp filter"},
            {"budget", 0, OPTION_SHARE, offsetof(struct settings, budget), "N%",
             .help = "hold the slowdown to this, by muting functions (default: 10%)"},
            {"no-budget", 0, OPTION_FLAG, offsetof(struct settings, has_no_budget),
             .help = "mute nothing, whatever it costs"},
            {"function", 'f', OPTION_LIST, offsetof(struct settings, only), "GLOB",
             .help = "trace only these functions, by demangled name"},
            {"exclude", 'x', OPTION_LIST, offsetof(struct settings, except), "GLOB",
             .help = "don't trace these functions"},
            {"module", 'm', OPTION_LIST, offsetof(struct settings, modules), "GLOB",
             .help = "trace only these modules (default: all but the C and C++ runtime)"},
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
