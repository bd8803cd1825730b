#include "cli/commands/record_summary.h"

#include <stdarg.h>

#include "analysis/cost.h"
#include "cli/print/terminal.h"
#include "cli/print/units.h"
#include "names/names.h"
#include "record/lifecycle/slowdown.h"

/* Above this, the summary tells of --clock auto. */
#define NOTABLE_SLOWDOWN 2

void say_attached(const struct record_options *options, size_t processes, uint64_t paused_ns)
{
    auto_free char *whom =
        processes == 1 ? string_format("%d with a pause of", options->pid)
                       : string_format("%zu processes, each with a pause of up to", processes);
    fprintf(stderr, "fluoro: attached to %s %s; recording %s%s\n", whom,
            format_duration(paused_ns).text, options->duration_ns ? "for " : "until Ctrl-C",
            options->duration_ns ? format_duration(options->duration_ns).text : "");
}

void say_outliving(size_t processes)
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

static void print_losses(const struct record_result *result)
{
    uint64_t events = result->events.lost_events;
    bool has_loss = result->is_cut || result->is_full || events;
    if (result->is_cut)
        print_row(STYLE_RED, "lost", "all that came after the file could no longer be written");
    else if (result->is_full)
        print_row(STYLE_RED, "lost", "all that came after the file reached --max-size");
    if (events)
        print_row(STYLE_RED, "lost", "%s event%s", format_count(events).text, plural(events));
    vector_each (note, &result->notes) {
        if (!*note->untraced)
            continue;
        print_row(STYLE_RED, "lost", "%s ran untraced: %s", note->untraced, note->cause);
        print_row(STYLE_PLAIN, "", "%s", note->remedy);
        has_loss = true;
    }
    if (!has_loss && result->kernel.lost)
        print_row(STYLE_YELLOW, "lost", "only some of the kernel's records");
    else if (!has_loss && result->functions.muted)
        print_row(STYLE_PLAIN, "lost", "only the later calls of muted functions");
    else if (!has_loss)
        print_row(STYLE_PLAIN, "lost", "nothing");
}

static void print_events(const struct record_result *result)
{
    const struct call_totals *events = &result->events;
    auto_free char *processes =
        events->processes > 1 ? string_format(" of %u processes", events->processes) : NULL;
    print_row(STYLE_PLAIN, "calls", "%s in %s, on %s thread%s%s", format_count(events->calls).text,
              format_duration(events->duration_ns).text, format_count(events->threads).text,
              plural(events->threads), processes ? processes : "");
    if (events->counted_calls)
        print_row(STYLE_PLAIN, "timed", "%s of them; the rest were counted",
                  format_count(events->calls - events->counted_calls).text);
    print_losses(result);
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

static void print_samples(const struct sample_totals *totals)
{
    auto_free char *lost =
        string_format("; %s more found no room", format_count(totals->lost).text);
    print_row(totals->lost ? STYLE_YELLOW : STYLE_PLAIN, "samples", "%s%s%s",
              format_count(totals->samples).text,
              totals->are_polled ? ", by polling: perf events are denied" : "",
              totals->lost ? lost : "");
}

static char *describe_slowdown(const struct record_result *result, double *factor)
{
    struct measured_slowdown measured = slowdown_measure(result);
    if (measured.untraced_ns) {
        *factor = 1 + (double)measured.added_ns / (double)measured.untraced_ns;
        return string_format("%.*fx of %s of CPU time", *factor < NOTABLE_SLOWDOWN ? 2 : 1, *factor,
                             format_duration(measured.untraced_ns).text);
    }
    if (!result->events.overhead_ns)
        return string_copy("not measured");
    uint64_t duration_ns = result->events.duration_ns;
    struct slowdown estimated = cost_slowdown(duration_ns - MIN(result->patching_ns, duration_ns),
                                              result->events.overhead_ns);
    *factor = estimated.factor;
    return string_format("%s %.1fx (estimated)", estimated.is_least ? "over" : "about", *factor);
}

static void print_slowdown(const struct record_options *options, const struct record_result *result)
{
    double factor = 1;
    auto_free char *figure = describe_slowdown(result, &factor);
    if (options->pid)
        print_row(STYLE_PLAIN, "slowdown", "%s, with pauses of %s to attach and %s to detach",
                  figure, format_duration(result->attach_pause_ns).text,
                  format_duration(result->detach_pause_ns).text);
    else
        print_row(STYLE_PLAIN, "slowdown", "%s, with %s to plan and patch", figure,
                  format_duration(result->patching_ns).text);
    /* Where stalls are the cause, counting would not help. */
    bool is_of_probes = result->samples.probe_ns * NOTABLE_SLOWDOWN > result->samples.cpu_ns;
    if (factor > NOTABLE_SLOWDOWN && is_of_probes && options->filter->timing == TIMING_ALL)
        print_row(
            STYLE_PLAIN, "",
            "--clock auto would hold that down, by only counting the hottest small functions");
}

static bool needs_quotes(const char *word)
{
    return word[strspn(word,
                       "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@")];
}

void print_summary(const struct record_options *options, const struct record_result *result)
{
    const char *output = result->set_aside ? result->set_aside : options->output;
    struct terminal terminal = terminal_of(stderr);
    auto_free char *title =
        string_format("fluoro: wrote %s, %s%s", output, format_size(result->file_size).text,
                      result->is_complete ? "" : " (incomplete)");
    terminal_print_line(&terminal, STYLE_BOLD, title);
    if (result->set_aside)
        print_row(STYLE_YELLOW, "kept", "the older %s, as this run has failed", options->output);
    if (result->interpreter)
        print_row(STYLE_PLAIN, "script", "its interpreter, %s, was traced", result->interpreter);
    print_functions(&result->functions);
    if (result->functions.muted)
        print_row(STYLE_YELLOW, "muted",
                  "%s hot function%s, to keep the budget; their later calls are not counted",
                  format_count(result->functions.muted).text, plural(result->functions.muted));
    print_events(result);
    if (result->samples.samples)
        print_samples(&result->samples);
    print_kernel(&result->kernel);
    if (result->steps.instructions)
        print_row(STYLE_PLAIN, "stepped", "%s instructions in %s, by %s",
                  format_count(result->steps.instructions).text,
                  format_duration(result->steps.ns).text,
                  result->steps.method == BLOCKS_BY_BRANCH_STEPS
                      ? "branch steps"
                      : "single steps (this machine has no branch steps)");
    else
        print_slowdown(options, result);
    vector_each (note, &result->notes)
        if (!*note->untraced)
            print_row(STYLE_YELLOW, "note", "%s", note->text);
    if (result->functions.ran_unnamed > result->functions.ran / 2) {
        auto_free char *advice = names_advice(result->functions.most_unnamed);
        print_row(STYLE_PLAIN, "names", "%s", advice);
    }
    if (strcmp(output, DEFAULT_OUTPUT) == 0)
        print_row(STYLE_CYAN, "next", "fluoro report");
    else
        print_row(STYLE_CYAN, "next",
                  needs_quotes(output) ? "fluoro report \"%s\"" : "fluoro report %s", output);
}
