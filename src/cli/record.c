/* fluoro record: runs a program, and writes every call that it makes to a file. */
#include "record/record.h"

#include <stdarg.h>

#include "cli/commands.h"
#include "cli/message.h"
#include "cli/progress_bar.h"
#include "cli/record_wasm.h"
#include "cli/terminal.h"
#include "cli/tracy_option.h"
#include "cli/units.h"
#include "names/names.h"

/* That of a program which does nothing but call empty functions. */
#define MOST_SLOWDOWN 20

static const char default_output[] = "trace.fluoro";

enum clock_choice {
    CLOCK_CHOICE_EXACT,
    CLOCK_CHOICE_NONE,
};

static const char *const clock_names[] = {"exact", "none", NULL};

struct settings {
    const char *output;
    word_list only, except, modules, picks, stepped, blocks;
    enum clock_choice clock;
    struct tracy_option tracy;
    struct wasm_option wasm;
    bool quiet, kernel, no_switches;
};

static void say_outliving(size_t processes)
{
    fprintf(stderr,
            "fluoro: the program has ended; waiting for %zu traced process%s that it started "
            "(Ctrl-C lets %s go)\n",
            processes, processes == 1 ? "" : "es", processes == 1 ? "it" : "them");
}

__attribute__((format(printf, 3, 4))) static void print_row(enum style style, const char *label,
                                                            const char *format, ...)
{
    struct terminal terminal = terminal_of(stderr);
    auto_free char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "  %s%-10s%s", style_on(&terminal, STYLE_DIM), label,
            style_off(&terminal, STYLE_DIM));
    terminal_print(&terminal, style, length < 0 ? "" : text);
    fputc('\n', stderr);
}

static void print_functions(const struct module_totals *totals)
{
    auto_free char *partly =
        totals->entry_only
            ? string_format(" (%s entry-only)", format_count(totals->entry_only).text)
            : NULL;
    auto_free char *filtered =
        totals->filtered_out
            ? string_format(", %s filtered out", format_count(totals->filtered_out).text)
            : NULL;
    print_row(STYLE_PLAIN, "functions", "%s traced%s in %u module%s, %s skipped%s; %s ran",
              format_count(totals->traced + totals->entry_only).text, partly ? partly : "",
              totals->modules, plural(totals->modules), format_count(totals->refused).text,
              filtered ? filtered : "", format_count(totals->ran).text);
}

static void print_events(const struct drain_totals *events, uint64_t kernel_lost, bool is_cut)
{
    auto_free char *processes =
        events->processes > 1 ? string_format(" of %u processes", events->processes) : NULL;
    print_row(STYLE_PLAIN, "calls", "%s in %s, on %s thread%s%s", format_count(events->calls).text,
              format_duration(events->duration_ns).text, format_count(events->threads).text,
              plural(events->threads), processes ? processes : "");
    if (is_cut)
        print_row(STYLE_RED, "lost", "all that came after the file could no longer be written");
    else if (events->lost_events)
        print_row(STYLE_RED, "lost", "%s event%s", format_count(events->lost_events).text,
                  plural(events->lost_events));
    else if (kernel_lost)
        print_row(STYLE_YELLOW, "lost", "only some of the kernel's records");
    else
        print_row(STYLE_PLAIN, "lost", "nothing");
    if (events->inferred_ends)
        print_row(STYLE_PLAIN, "inferred", "the end of %s call%s",
                  format_count(events->inferred_ends).text, plural(events->inferred_ends));
}

static void print_kernel(const struct kernel_totals *totals)
{
    if (totals->system_calls || totals->samples)
        print_row(STYLE_PLAIN, "kernel", "%s system call%s, %s sample%s, %s switch%s",
                  format_count(totals->system_calls).text, plural(totals->system_calls),
                  format_count(totals->samples).text, plural(totals->samples),
                  format_count(totals->switches).text, totals->switches == 1 ? "" : "es");
}

static void print_slowdown(const struct record_result *result)
{
    uint64_t running =
        result->events.duration_ns - MIN(result->patching_ns, result->events.duration_ns);
    uint64_t overhead = result->first_patching_ns + result->events.overhead_ns;
    overhead -= MIN(result->patching_ns, overhead);
    /* The untraced time is a small difference of two large numbers, so it has a floor. */
    uint64_t untraced = MAX(running - MIN(overhead, running), running / MOST_SLOWDOWN);
    print_row(STYLE_PLAIN, "slowdown", "about %.1fx (estimated), and %s to plan and patch",
              untraced ? (double)running / (double)untraced : 1,
              format_duration(result->patching_ns).text);
}

static bool needs_quotes(const char *word)
{
    return word[strspn(word,
                       "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@")];
}

static void print_summary(const char *output, const struct record_result *result)
{
    struct terminal terminal = terminal_of(stderr);
    auto_free char *title =
        string_format("fluoro: wrote %s, %s%s", output, format_size(result->file_size).text,
                      result->is_complete ? "" : " (incomplete)");
    terminal_print_line(&terminal, STYLE_BOLD, title);
    if (result->interpreter)
        print_row(STYLE_PLAIN, "script", "its interpreter, %s, was traced", result->interpreter);
    print_functions(&result->functions);
    print_events(&result->events, result->kernel.lost, result->is_cut);
    print_kernel(&result->kernel);
    if (result->steps.instructions)
        print_row(STYLE_PLAIN, "stepped", "%s instructions in %s, by %s",
                  format_count(result->steps.instructions).text,
                  format_duration(result->steps.ns).text,
                  result->steps.method == BLOCKS_BY_BRANCH_STEPS
                      ? "branch steps"
                      : "single steps (this machine has no branch steps)");
    else
        print_slowdown(result);
    vector_each (note, &result->notes)
        print_row(STYLE_YELLOW, "note", "%s", *note);
    if (result->functions.ran_unnamed > result->functions.ran / 2) {
        auto_free char *advice = names_advice(result->functions.most_unnamed);
        print_row(STYLE_PLAIN, "names", "%s", advice);
    }
    if (strcmp(output, default_output) == 0)
        print_row(STYLE_CYAN, "next", "fluoro report");
    else
        print_row(STYLE_CYAN, "next",
                  needs_quotes(output) ? "fluoro report \"%s\"" : "fluoro report %s", output);
}

static struct error *build_filter(const struct settings *settings, struct filter *filter)
{
    vector_each (glob, &settings->only)
        filter_add_pattern(filter, PATTERN_ONLY, *glob);
    vector_each (glob, &settings->except)
        filter_add_pattern(filter, PATTERN_EXCEPT, *glob);
    vector_each (glob, &settings->modules)
        filter_add_pattern(filter, PATTERN_MODULE, *glob);
    vector_each (glob, &settings->stepped)
        filter_add_pattern(filter->stepped, PATTERN_ONLY, *glob);
    if (!settings->stepped.count)
        filter->stepped = NULL;
    vector_each (glob, &settings->blocks)
        filter_add_pattern(filter, PATTERN_BLOCKS, *glob);
    filter->only_counts = settings->clock == CLOCK_CHOICE_NONE;
    struct error *err = NULL;
    vector_each (text, &settings->picks)
        err = err ? err : filter_add_pick(filter, *text);
    return err;
}

static struct error *check_blocks_and_counts(const struct settings *settings, bool is_wasm)
{
    const char *timed = settings->kernel          ? "--kernel"
                        : settings->stepped.count ? "--step"
                        : settings->tracy.address ? "--tracy"
                                                  : NULL;
    if (timed && settings->clock == CLOCK_CHOICE_NONE)
        return error_hint(error_new("%s needs events, and --clock none only counts", timed),
                          "leave out one of the two");
    if (settings->blocks.count && is_wasm)
        return error_hint(error_new("--blocks is for machine code, and this is WebAssembly"),
                          "leave it out");
    return NULL;
}

static int record(struct settings *settings, struct filter *filter, char **command)
{
    struct error *err =
        *command ? build_filter(settings, filter) : error_new("name a program to trace");
    bool is_wasm = !err && record_wasm_is_meant(&settings->wasm, *command);
    if (!err)
        err = check_blocks_and_counts(settings, is_wasm);
    if (!err)
        err = tracy_option_listen(&settings->tracy, settings->output);
    if (err)
        return command_misused(&record_command, err);
    struct progress_bar bar;
    struct record_options options = {command,
                                     settings->output,
                                     filter,
                                     progress_bar_start(&bar),
                                     say_outliving,
                                     KERNEL_LEVEL_NONE,
                                     tracy_option_follower(&settings->tracy)};
    options.kernel =
        kernel_level_for(settings->kernel, settings->no_switches || filter->only_counts);
    struct record_result result;
    err = is_wasm ? record_wasm(&options, &settings->wasm, settings->clock == CLOCK_CHOICE_NONE,
                                &result)
                  : record_program(&options, &result);
    if (result.is_recorded && !settings->quiet)
        print_summary(settings->output, &result);
    if (err)
        print_error(err);
    tracy_option_finish(&settings->tracy, result.is_recorded);
    record_result_free(&result);
    return result.status;
}

static int run(char **words)
{
    struct settings settings = {.output = default_output};
    struct arguments arguments;
    struct filter stepped = {0}, filter = {.stepped = &stepped};
    int status = command_parse(&record_command, words, &settings, &arguments)
                     ? record(&settings, &filter, arguments.operands)
                     : arguments.status;
    filter_free(&filter);
    filter_free(&stepped);
    vector_free(&settings.stepped);
    vector_free(&settings.only);
    vector_free(&settings.except);
    vector_free(&settings.modules);
    vector_free(&settings.picks);
    wasm_option_free(&settings.wasm);
    vector_free(&settings.blocks);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "run a program and record every call",
    .usage = "[OPTION...] [--] PROGRAM [ARG...]",
    .description = "Runs a program, unmodified, and records the calls of its executable, its "
                   "libraries and its "
                   "child processes. Exits as the program did; with 125 if fluoro itself failed.",
    .options =
        (const struct command_option[]){
            {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "FILE",
             "where to write (default: trace.fluoro); an older file is kept as FILE.old", NULL},
            {"function", 'f', OPTION_LIST, offsetof(struct settings, only), "GLOB",
             "trace only these functions, by demangled name", NULL},
            {"exclude", 'x', OPTION_LIST, offsetof(struct settings, except), "GLOB",
             "don't trace these functions", NULL},
            {"module", 'm', OPTION_LIST, offsetof(struct settings, modules), "GLOB",
             "trace only these modules (default: all but the C and C++ runtime)", NULL},
            {"at", 0, OPTION_LIST, offsetof(struct settings, picks), "[MODULE+]ADDR[=NAME]",
             "also trace the function at this address, under this name", NULL},
            {"step", 0, OPTION_LIST, offsetof(struct settings, stepped), "GLOB",
             "record every basic block that their calls run, anywhere, by slow steps", NULL},
            {"blocks", 0, OPTION_LIST, offsetof(struct settings, blocks), "GLOB",
             "also record the basic blocks that these functions run", NULL},
            {"clock", 0, OPTION_CHOICE, offsetof(struct settings, clock), "CLOCK",
             "time each call (default), or only count", clock_names},
            {"kernel", 0, OPTION_FLAG, offsetof(struct settings, kernel), NULL,
             "also record system calls, and samples of the kernel's stack", NULL},
            {"no-switches", 0, OPTION_FLAG, offsetof(struct settings, no_switches), NULL,
             "don't record when threads are off the processor, unless with --kernel", NULL},
            WASM_OPTIONS(struct settings),
            TRACY_OPTIONS(struct settings),
            {"quiet", 'q', OPTION_FLAG, offsetof(struct settings, quiet), NULL, "print no summary",
             NULL},
            {0}},
    .examples =
        (const struct command_example[]){
            {"fluoro record -- sqlite3 :memory: '.read orders.sql'", "trace everything"},
            {"fluoro record -m 'libsqlite3*' -x 'sqlite3_mutex_*' -- ./app",
             "trace one library, less its locks"},
            {0}},
    .runs_program = true,
    .usage_status = STATUS_OWN_FAILURE,
    .run = run,
};
