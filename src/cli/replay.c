/* fluoro replay: the calls in the order that they happened. */
#include <inttypes.h>

#include "analysis/cost.h"
#include "analysis/replay.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/pager.h"
#include "cli/reading.h"
#include "cli/shorten.h"
#include "cli/units.h"
#include "export/sink.h"

enum {
    /* Holds the folded lines of thousands of threads, so that most traces are read once. */
    MOST_WAITING_BYTES = 128 << 20,
    TIME_WIDTH = 7,
    LEVEL_WIDTH = 2,
    /* Deeper calls start again from the left, or a deep recursion would be all spaces. */
    MOST_LEVELS = 50,
    FEWEST_LEVELS = 5,
    /* What a line needs beside its indentation. */
    WIDTH_WITHOUT_LEVELS = 40,
    LEAST_NAME_WIDTH = 16,
};

struct settings {
    struct selection selection;
    struct replay_options options;
    bool no_pager;
};

struct printer {
    struct replay_reader reader;
    const struct trace *trace;
    struct cost cost;
    struct terminal terminal;
    size_t most_levels;
    char **names; /* by function, printable; NULL until needed */
    bool printed_track;
    bool was_killed; /* the process of the track at hand */
    buffer line;
};

static void append_styled(struct printer *printer, enum style style, const char *text)
{
    if (!*text)
        return;
    append_text(&printer->line, style_on(&printer->terminal, style));
    append_text(&printer->line, text);
    append_text(&printer->line, style_off(&printer->terminal, style));
}

static void append_spaces(buffer *out, size_t count)
{
    vector_reserve(out, out->count + count);
    memset(out->items + out->count, ' ', count);
    out->count += count;
}

static void append_time(struct printer *printer, const struct outline_line *line)
{
    const uint64_t slow_ns = 1000000; /* a millisecond stands out among nanoseconds */
    uint64_t ns = whole_ns(line->ns);
    struct figure time = {""};
    if (line->kind != LINE_OPEN && line->kind != LINE_LOST && line->kind != LINE_PAYLOAD)
        time = format_duration(ns);
    size_t width = text_width(time.text);
    append_spaces(&printer->line, TIME_WIDTH - MIN(width, TIME_WIDTH));
    append_styled(printer, ns >= slow_ns ? STYLE_YELLOW : STYLE_PLAIN, time.text);
    append_spaces(&printer->line, LEVEL_WIDTH);
}

/* Returns the columns that it took. */
static size_t append_indentation(struct printer *printer, size_t depth)
{
    size_t skipped = ALIGN_DOWN(depth, printer->most_levels);
    struct figure label = {""};
    if (skipped)
        snprintf(label.text, sizeof label.text, "+%zu ", skipped);
    append_styled(printer, STYLE_DIM, label.text);
    append_spaces(&printer->line, (depth - skipped) * LEVEL_WIDTH);
    return strlen(label.text) + (depth - skipped) * LEVEL_WIDTH;
}

static void append_name(struct printer *printer, uint32_t function, size_t columns_used)
{
    char **name = &printer->names[function];
    if (!*name)
        *name = text_printable(trace_function_name(printer->trace, function));
    size_t width = printer->terminal.width;
    auto_free char *shortened = NULL;
    if (width != WIDTH_UNLIMITED)
        shortened = shorten_name(*name, MAX(width, columns_used + LEAST_NAME_WIDTH) - columns_used);
    append_styled(printer, STYLE_CYAN, shortened ? shortened : *name);
}

static struct figure format_repeats(const struct outline_line *line)
{
    struct figure repeats = {""};
    if (line->repeats > 1)
        snprintf(repeats.text, sizeof repeats.text, " ×%" PRIu64, line->repeats);
    return repeats;
}

static struct figure format_off_cpu(const char *how, uint64_t ns)
{
    struct figure figure = {""};
    if (ns)
        snprintf(figure.text, sizeof figure.text, " [%s %.16s]", how, format_duration(ns).text);
    return figure;
}

static void append_payload(struct printer *printer, const struct outline_line *line, size_t column)
{
    const struct payload *payload = line->payload;
    auto_free char *described = payload_describe(printer->trace, payload);
    auto_free char *text = text_printable(described);
    struct figure repeats = format_repeats(line);
    size_t used = column + text_width(repeats.text);
    size_t room = MAX(printer->terminal.width, used + LEAST_NAME_WIDTH) - used;
    bool is_sample = payload->type == PAYLOAD_SAMPLE;
    auto_free char *shortened = is_sample ? shorten_start(text, room) : shorten_end(text, room);
    enum style style = payload->type == PAYLOAD_KERNEL_LOST ? STYLE_RED : STYLE_GREEN;
    append_styled(printer, is_sample ? STYLE_DIM : style, shortened);
    append_styled(printer, STYLE_BOLD, repeats.text);
}

static void append_call(struct printer *printer, const struct outline_line *line, size_t column)
{
    struct figure repeats = format_repeats(line);
    const char *kind = function_kind_mark(printer->trace, line->function);
    auto_free char *argument =
        line->payload ? payload_describe(printer->trace, line->payload) : NULL;
    struct off_cpu off_cpu = cost_off_cpu_ns(&printer->cost, line->off_cpu);
    struct figure blocked = format_off_cpu("blocked", off_cpu.blocked);
    struct figure preempted = format_off_cpu("preempted", off_cpu.preempted);
    struct figure end = {""};
    if (line->end != END_RETURNED)
        snprintf(end.text, sizeof end.text, " [%s]", frame_end_name(line->end));
    const char *start = line->is_call || line->kind == LINE_CLOSE ? "" : " [began earlier]";
    const char *before = line->kind == LINE_CLOSE ? "} " : "";
    const char *after = line->kind == LINE_OPEN ? " {" : "";

    append_text(&printer->line, before);
    append_name(printer, line->function,
                column + strlen(before) + text_width(repeats.text) + strlen(start) +
                    strlen(end.text) + strlen(after) + strlen(kind) +
                    (argument ? 1 + strlen(argument) : 0) + text_width(blocked.text) +
                    text_width(preempted.text));
    append_styled(printer, STYLE_DIM, kind);
    if (argument) {
        append_text(&printer->line, " ");
        append_styled(printer, STYLE_GREEN, argument);
    }
    append_styled(printer, STYLE_BOLD, repeats.text);
    append_styled(printer, STYLE_YELLOW, blocked.text);
    append_styled(printer, STYLE_YELLOW, preempted.text);
    append_styled(printer, STYLE_DIM, start);
    bool is_ordinary = line->end == END_OUTSIDE || (line->end == END_CUT && !printer->was_killed);
    append_styled(printer, is_ordinary ? STYLE_DIM : STYLE_RED, end.text);
    append_text(&printer->line, after);
}

static void print_line(struct printer *printer, const struct outline_line *line)
{
    printer->line.count = 0;
    append_time(printer, line);
    size_t column = TIME_WIDTH + LEVEL_WIDTH + append_indentation(printer, line->depth);
    if (line->kind == LINE_PATTERN) {
        auto_free char *text = string_format("repeat ×%" PRIu64 ":", line->repeats);
        append_styled(printer, STYLE_BOLD, text);
    } else if (line->kind == LINE_LOST) {
        auto_free char *text = string_format("[%s event%s lost]", format_count(line->repeats).text,
                                             plural(line->repeats));
        append_styled(printer, STYLE_RED, text);
    } else if (line->kind == LINE_PAYLOAD) {
        append_payload(printer, line, column);
    } else {
        append_call(printer, line, column);
    }
    vector_push(&printer->line, '\n');
    fwrite_unlocked(printer->line.items, 1, printer->line.count, printer->terminal.stream);
}

static bool take_lines(struct replay_reader *reader, const line_list *lines)
{
    struct printer *printer = (struct printer *)reader;
    vector_each (line, lines)
        print_line(printer, line);
    return !ferror(printer->terminal.stream);
}

static void begin_track(struct replay_reader *reader, const struct track *track)
{
    struct printer *printer = (struct printer *)reader;
    const struct trace_thread *thread = &printer->trace->described.threads.items[track->thread];
    if (printer->printed_track)
        fputc('\n', printer->terminal.stream);
    printer->printed_track = true;
    printer->was_killed = thread->signal != 0;
    auto_free char *title = string_format(
        "%s %" PRIu32 "%s%s%s of process %" PRIu32,
        track->is_own ? "Thread" : "Coroutine stack, begun in thread", thread->tid,
        *thread->name ? " (" : "", thread->name, *thread->name ? ")" : "", thread->pid);
    terminal_print_line(&printer->terminal, STYLE_BOLD, title);
}

static void end_track(struct replay_reader *reader, const struct track *track,
                      const struct last_stack *last)
{
    struct printer *printer = (struct printer *)reader;
    const struct descriptions *described = &printer->trace->described;
    uint32_t killer = described->threads.items[track->thread].signal;
    /* After every ordinary exit, _start is still open. */
    if (last->depth < (killer ? 1 : 2))
        return;
    auto_free char *signal = signal_name(killer);
    auto_free char *title =
        killer ? string_format("The process died of %s with this stack, innermost first:", signal)
               : string_copy("Still open at the end, innermost first:");
    fputc('\n', printer->terminal.stream);
    terminal_print_line(&printer->terminal, killer ? STYLE_RED : STYLE_PLAIN, title);
    for (size_t i = 0; i < MIN(last->depth, LAST_STACK_MOST_FRAMES); i++) {
        const struct trace_function *function = &described->functions.items[last->functions[i]];
        auto_free char *source = string_format(", %s:%" PRIu32, function->file, function->line);
        auto_free char *frame = string_format(
            "  #%-2zu %s (%s%s)", i, trace_function_name(printer->trace, function->id),
            trace_module_name(printer->trace, function->id), *function->file ? source : "");
        terminal_print(&printer->terminal, STYLE_PLAIN, frame);
        fputc('\n', printer->terminal.stream);
    }
    if (last->depth > LAST_STACK_MOST_FRAMES)
        fprintf(printer->terminal.stream, "  … and %s more\n",
                format_count(last->depth - LAST_STACK_MOST_FRAMES).text);
}

static struct error *print_replay(struct trace *trace, const struct settings *settings,
                                  const struct terminal *terminal, struct progress *progress)
{
    auto_free char **names = allocate(trace->names.count, sizeof *names);
    size_t room = MAX(terminal->width, WIDTH_WITHOUT_LEVELS) - WIDTH_WITHOUT_LEVELS;
    struct printer printer = {
        .reader = {take_lines, begin_track, end_track},
        .trace = trace,
        .cost = cost_of_trace(trace, true),
        .terminal = *terminal,
        .most_levels = MIN(MAX(room / LEVEL_WIDTH, FEWEST_LEVELS), MOST_LEVELS),
        .names = names,
    };
    print_notes(terminal, trace);
    struct error *error =
        replay_trace(trace, &settings->selection, &settings->options, &printer.reader, progress);
    if (!error && !printer.printed_track)
        fputs(trace->calls ? "No calls match these options.\n" : "No calls.\n", terminal->stream);
    for (size_t i = 0; i < trace->names.count; i++)
        free(names[i]);
    vector_free(&printer.line);
    return error;
}

static int run(char **words)
{
    struct settings settings = {
        .selection = SELECT_ALL,
        .options.most_waiting_bytes = MOST_WAITING_BYTES,
    };
    struct arguments arguments;
    if (!command_parse(&replay_command, words, &settings, &arguments))
        return arguments.status;
    struct reading reading;
    int status = reading_open(&reading, &replay_command, &arguments, &settings.selection);
    if (status != EXIT_SUCCESS)
        return status;

    struct error *error = require_timed_calls(reading.trace, "replay");
    if (error)
        return reading_finish(&reading, error);

    /* Progress would be drawn among the lines, unless they go to a file. */
    struct progress *progress = is_regular_file(stdout) ? reading.progress : NULL;
    struct pager pager = {.terminal = terminal_of(stdout)};
    if (!settings.no_pager)
        pager = pager_open();
    error = print_replay(reading.trace, &settings, &pager.terminal, progress);
    pager_close(&pager);
    return reading_finish(&reading, error);
}

static const struct command_option options[] = {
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
