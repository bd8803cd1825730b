/* fluoro record: runs a program, and writes every call that it makes to a file. */
#include "record/lifecycle/record.h"

#include "analysis/summariser.h"
#include "cli/commands/commands.h"
#include "cli/commands/record_summary.h"
#include "cli/options/attach_option.h"
#include "cli/options/filter_option.h"
#include "cli/options/flight_option.h"
#include "cli/options/tracy_option.h"
#include "cli/options/wasm_option.h"
#include "cli/print/message.h"
#include "cli/print/progress_bar.h"
#include "source/wasm/input.h"

enum clock_choice {
    CLOCK_CHOICE_AUTO,
    CLOCK_CHOICE_EXACT,
    CLOCK_CHOICE_COARSE,
    CLOCK_CHOICE_NONE,
};

static const char *const clock_names[] = {"auto", "exact", "coarse", "none", NULL};
static const char *const leaf_names[] = {"timed", "counted", NULL};

struct settings {
    const char *output;
    struct filter_option filter;
    word_list picks, stepped, blocks, timed, arguments;
    enum clock_choice clock;
    enum leaf_choice leaves;
    struct flight_option flight;
    struct tracy_option tracy;
    struct wasm_option wasm;
    struct attach_option attach;
    uint64_t duration_ns;
    double budget;
    bool libcalls, quiet, kernel, no_switches;
};

static struct error *build_filter(const struct settings *settings, struct filter *filter)
{
    filter_option_apply(&settings->filter, filter);
    vector_each (glob, &settings->stepped)
        filter_add_pattern(filter->stepped, PATTERN_ONLY, *glob);
    if (!settings->stepped.count)
        filter->stepped = NULL;
    vector_each (glob, &settings->blocks)
        filter_add_pattern(filter, PATTERN_BLOCKS, *glob);
    vector_each (glob, &settings->timed)
        filter_add_pattern(filter, PATTERN_TIMED, *glob);
    /* --leaves is a way to record every call for less. */
    if (settings->clock == CLOCK_CHOICE_AUTO && settings->leaves == LEAVES_TIMED)
        filter->timing = TIMING_AUTO;
    else if (settings->clock == CLOCK_CHOICE_NONE)
        filter->timing = TIMING_NONE;
    filter->has_libcalls = settings->libcalls;
    filter->leaves = settings->leaves;
    struct error *err = NULL;
    vector_each (text, &settings->arguments)
        err = err ? err : filter_add_arguments(filter, *text);
    vector_each (text, &settings->picks)
        err = err ? err : filter_add_pick(filter, *text);
    return err;
}

static struct error *check_target(const struct settings *settings, char **command)
{
    struct error *err = attach_option_check(&settings->attach, *command);
    return !err && *command && settings->duration_ns ? attach_option_is_missing("--duration") : err;
}

enum trait {
    HAS_BLOCKS = 1 << 0,
    HAS_STEPS = 1 << 1,
    HAS_KERNEL = 1 << 2,
    HAS_TRACY = 1 << 3,
    HAS_BUDGET = 1 << 4,
    HAS_FLIGHT = 1 << 5,
    HAS_MAX_SIZE = 1 << 6,
    IS_ATTACHED = 1 << 7,
    IS_COARSE = 1 << 8,
    HAS_ARGUMENTS = 1 << 9,
    HAS_LIBCALLS = 1 << 10,
    COUNTS_LEAVES = 1 << 11,
    ONLY_COUNTS = 1 << 12,
    IS_WASM = 1 << 13,
    TIMES_NOTHING = 1 << 14,
};

/* In the order of the traits. */
static const char *const trait_options[] = {
    "--blocks",   "--step", "--kernel",       "--tracy", "--budget",   "--last",
    "--max-size", "-p",     "--clock coarse", "--args",  "--libcalls", "--leaves counted"};

static const struct {
    unsigned trait, excluded;
    const char *reason; /* after the excluded option's name */
} conflicts[] = {
    {IS_WASM, HAS_LIBCALLS | HAS_STEPS | HAS_KERNEL | IS_COARSE | COUNTS_LEAVES,
     "is for machine code, and this is WebAssembly"},
    {HAS_STEPS, HAS_BUDGET, "can't be kept by a program that --step slows a thousand times"},
    {HAS_FLIGHT, HAS_TRACY, "shows events as they come, and --last holds them back"},
    {TIMES_NOTHING, HAS_TRACY, "needs events, and --clock none only counts"},
    {ONLY_COUNTS | IS_COARSE, COUNTS_LEAVES,
     "spares reads of the cycle counter, and this --clock makes none"},
    {IS_COARSE, HAS_KERNEL,
     "places its records among calls by exact times, and --clock coarse has none"},
    {IS_COARSE, HAS_STEPS,
     "takes microseconds for each instruction, beside which --clock coarse saves nothing"},
};

static struct error *check_combination(const struct settings *settings, const struct filter *filter,
                                       bool is_wasm)
{
    const struct flight_option *flight = &settings->flight;
    unsigned traits =
        (settings->blocks.count ? HAS_BLOCKS : 0) | (settings->stepped.count ? HAS_STEPS : 0) |
        (settings->kernel ? HAS_KERNEL : 0) | (settings->tracy.address ? HAS_TRACY : 0) |
        (settings->arguments.count ? HAS_ARGUMENTS : 0) | (settings->libcalls ? HAS_LIBCALLS : 0) |
        (settings->budget > 0 ? HAS_BUDGET : 0) | (flight_option_is_on(flight) ? HAS_FLIGHT : 0) |
        (flight->most_bytes ? HAS_MAX_SIZE : 0) | (settings->attach.pids.count ? IS_ATTACHED : 0) |
        (settings->leaves == LEAVES_COUNTED ? COUNTS_LEAVES : 0) |
        (settings->clock == CLOCK_CHOICE_COARSE ? IS_COARSE : 0) |
        (settings->clock == CLOCK_CHOICE_NONE ? ONLY_COUNTS : 0) | (is_wasm ? IS_WASM : 0) |
        (filter_needs_events(filter) || settings->kernel ? 0 : TIMES_NOTHING);
    for (size_t i = 0; i < COUNT_OF(conflicts); i++)
        if (traits & conflicts[i].trait && traits & conflicts[i].excluded)
            return error_hint(
                error_new("%s %s", trait_options[__builtin_ctz(traits & conflicts[i].excluded)],
                          conflicts[i].reason),
                "leave out one of the two");
    return NULL;
}

static void say_nothing(const struct record_options *options __attribute__((unused)),
                        size_t processes __attribute__((unused)),
                        uint64_t paused_ns __attribute__((unused)))
{
}

static int record(struct settings *settings, struct filter *filter, char **command)
{
    struct error *err = check_target(settings, command);
    bool is_wasm = *command && wasm_input_is_meant(*command);
    if (!err)
        err = build_filter(settings, filter);
    if (!err && !is_wasm)
        err = wasm_option_refuse(&settings->wasm, *command);
    if (!err)
        err = check_combination(settings, filter, is_wasm);
    struct progress_bar bar;
    struct summariser summariser;
    struct record_options options = {
        .command = command,
        .output = settings->output,
        .filter = filter,
        .on_outliving = say_outliving,
        .kernel = kernel_level_for(settings->kernel, settings->no_switches ||
                                                         settings->clock == CLOCK_CHOICE_COARSE ||
                                                         settings->clock == CLOCK_CHOICE_NONE),
        .has_coarse_clock = settings->clock == CLOCK_CHOICE_COARSE,
        .takes_samples =
            settings->clock != CLOCK_CHOICE_COARSE && settings->clock != CLOCK_CHOICE_NONE,
        .appendix = summariser_init(&summariser),
        .budget = settings->budget,
        .duration_ns = settings->duration_ns,
        .on_attached = settings->quiet ? say_nothing : say_attached,
    };
    attach_option_apply(&settings->attach, &options);
    flight_option_apply(&settings->flight, &options);
    if (!err)
        err = tracy_option_listen(&settings->tracy, settings->output);
    if (err)
        return command_misused(&record_command, err);
    options.progress = progress_bar_start(&bar);
    options.follower = tracy_option_follower(&settings->tracy);
    struct record_result result;
    if (is_wasm)
        err = record_wasm(&options, &settings->wasm, &result);
    else
        err = options.pid ? record_attached(&options, &result) : record_program(&options, &result);
    if (result.is_recorded && !settings->quiet)
        print_summary(&options, &result);
    if (err)
        print_error(err);
    tracy_option_finish(&settings->tracy, result.is_recorded);
    record_result_free(&result);
    return record_result_ending(&result);
}

static int run(char **words)
{
    struct settings settings = {.output = DEFAULT_OUTPUT};
    struct arguments arguments;
    struct filter stepped = {0}, filter = {.stepped = &stepped};
    int status = command_parse(&record_command, words, &settings, &arguments)
                     ? record(&settings, &filter, arguments.operands)
                     : arguments.status;
    filter_free(&filter);
    filter_free(&stepped);
    attach_option_free(&settings.attach);
    flight_option_free(&settings.flight);
    command_free_lists(&record_command, &settings);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "run a program and record every call",
    .usage = "[OPTION…] (-p PID | [--] PROGRAM [ARG…])",
    .description = "Runs a program, unmodified, and records the calls of its executable, its "
                   "libraries and its "
                   "child processes. Ends as the program did; with 125 if fluoro itself failed.",
    .options =
        (const struct command_option[]){
            {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "FILE",
             .help = "where to write (default: trace.fluoro); an older trace is kept as FILE.old"},
            ATTACH_OPTIONS(struct settings),
            {"duration", 0, OPTION_DURATION, offsetof(struct settings, duration_ns), "T",
             .help = "detach after this long (default: at Ctrl-C)"},
            {"budget", 0, OPTION_SHARE, offsetof(struct settings, budget), "N%",
             .help = "hold the slowdown to this, by not even counting the hottest small functions"},
            FUNCTION_OPTIONS(struct settings),
            MODULE_OPTION(struct settings),
            {"at", 0, OPTION_LIST, offsetof(struct settings, picks), "[MODULE+]ADDR[=NAME]",
             .help = "also trace the function at this address, under this name"},
            {"args", 0, OPTION_LIST, offsetof(struct settings, arguments), "SPEC",
             .help = "record values: 'GLOB(int,str)->int', or GLOB for the types in DWARF"},
            {"libcalls", 0, OPTION_FLAG, offsetof(struct settings, libcalls),
             .help = "also record the calls into the C and C++ runtime, as leaves"},
            {"step", 0, OPTION_LIST, offsetof(struct settings, stepped), "GLOB",
             .help = "record every basic block that their calls run, anywhere, by slow steps"},
            {"blocks", 0, OPTION_LIST, offsetof(struct settings, blocks), "GLOB",
             .help = "also record the basic blocks that these functions run"},
            {"clock", 0, OPTION_CHOICE, offsetof(struct settings, clock), "CLOCK",
             .help = "time what is cheap to (default); every call; the same, roughly; or only "
                     "count",
             .choices = clock_names},
            {"timed", 0, OPTION_LIST, offsetof(struct settings, timed), "GLOB",
             .help = "time every call of these functions, whatever that costs"},
            {"leaves", 0, OPTION_CHOICE, offsetof(struct settings, leaves), "HOW",
             .help = "read the clock at both ends of calls too short to measure (default), or once",
             .choices = leaf_names},
            {"kernel", 0, OPTION_FLAG, offsetof(struct settings, kernel),
             .help = "also record system calls, and samples of the kernel's stack"},
            {"no-switches", 0, OPTION_FLAG, offsetof(struct settings, no_switches),
             .help = "don't record when threads are off the processor, unless with --kernel"},
            FLIGHT_OPTIONS(struct settings),
            WASM_OPTIONS(struct settings),
            TRACY_OPTIONS(struct settings),
            {"quiet", 'q', OPTION_FLAG, offsetof(struct settings, quiet),
             .help = "print no summary"},
            {0}},
    .examples =
        (const struct command_example[]){
            {"fluoro record -- sqlite3 :memory: '.read orders.sql'", "trace everything"},
            {"fluoro record -m 'libsqlite3*' -x 'sqlite3_mutex_*' -- ./app",
             "trace one library, less its locks"},
            {"fluoro record -p 4121 --duration 5s --budget 10%", "look into a live server"},
            {0}},
    .runs_program = true,
    .usage_status = STATUS_OWN_FAILURE,
    .run = run,
};
