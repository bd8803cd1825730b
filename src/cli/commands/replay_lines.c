#include "cli/commands/replay_lines.h"

#include <inttypes.h>

#include "analysis/cost.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "cli/options/reading.h"
#include "cli/print/shorten.h"
#include "cli/print/units.h"
#include "trace/listing.h"

enum {
    TIME_WIDTH = 7,
    LEVEL_WIDTH = 2,
    /* Deeper calls start again from the left, or a deep recursion would be all spaces. */
    MOST_LEVELS = 50,
    FEWEST_LEVELS = 5,
    /* What a line needs beside its indentation. */
    WIDTH_WITHOUT_LEVELS = 40,
    LEAST_NAME_WIDTH = 16,
};

struct printer {
    struct replay_reader reader;
    const struct trace *trace;
    struct cost cost;
    struct terminal terminal;
    size_t most_levels;
    char **names; /* by function, printable; NULL until needed */
    const struct block_graphs *graphs;
    struct listing **listings; /* by function; NULL until needed */
    bool printed_track, printed_block;
    bool was_killed; /* the process of the track at hand */
    buffer line;
};

static void append_styled(struct printer *printer, enum style style, const char *text)
{
    if (!*text)
        return;
    buffer_text(&printer->line, style_on(&printer->terminal, style));
    buffer_text(&printer->line, text);
    buffer_text(&printer->line, style_off(&printer->terminal, style));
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
    /* A pattern of blocks or events has no time. */
    if (line->kind == LINE_CALL || line->kind == LINE_CLOSE ||
        (line->kind == LINE_PATTERN && line->ns != 0))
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
        label = format_figure("+%zu ", skipped);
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

static struct figure format_off_cpu(const char *how, uint64_t ns)
{
    return ns ? format_figure(" [%s %s]", how, format_duration(ns).text) : (struct figure){""};
}

static const struct listing *listing_of(struct printer *printer, uint32_t function)
{
    struct listing **listing = &printer->listings[function];
    if (!*listing) {
        *listing = allocate(1, sizeof **listing);
        listing_load(*listing, &printer->trace->described, function);
    }
    return *listing;
}

static char *describe_block(struct printer *printer, uint64_t number)
{
    printer->printed_block = true;
    if (number == BLOCKS_MISSING)
        return string_copy("[blocks are missing here]");
    const struct block_graph *graph = block_graph_of(printer->graphs, number >> 32);
    uint64_t address = graph->blocks.items[(uint32_t)number].address;
    bool is_before = address < graph->origin; /* as a cold fragment may be */
    auto_free char *name = text_printable(trace_function_name(printer->trace, graph->function));
    auto_free char *shortened = shorten_name(name, printer->terminal.width / 4);
    auto_free char *place = string_format(
        "block 0x%" PRIx64 " %s%c0x%" PRIx64, address, shortened, is_before ? '-' : '+',
        is_before ? graph->origin - address : address - graph->origin);
    const struct source_line *line = listing_line_at(listing_of(printer, graph->function), address);
    if (!line || !line->number)
        return take(place);
    return string_format("%s  %s:%" PRIu32 "%s%s", place, basename(line->file), line->number,
                         *line->text ? "  " : "", line->text + strspn(line->text, " \t"));
}

static enum style style_of(const struct payload *payload)
{
    if (payload->type == PAYLOAD_BLOCKS)
        return payload->number == BLOCKS_MISSING ? STYLE_RED : STYLE_PLAIN;
    if (payload->type == PAYLOAD_SAMPLE)
        return STYLE_DIM;
    return payload->type == PAYLOAD_KERNEL_LOST ? STYLE_RED : STYLE_GREEN;
}

static void append_payload(struct printer *printer, const struct outline_line *line, size_t column)
{
    const struct payload *payload = line->payload;
    auto_free char *described =
        payload->type == PAYLOAD_BLOCKS ? describe_block(printer, payload->number)
        : payload->type == PAYLOAD_SAMPLE
            ? string_format("kernel sample: %s", (const char *)payload->bytes)
            : payload_describe(payload);
    auto_free char *text = text_printable(described);
    struct figure repeats = format_repeats(line->repeats);
    size_t used = column + text_width(repeats.text);
    size_t room = MAX(printer->terminal.width, used + LEAST_NAME_WIDTH) - used;
    bool is_sample = payload->type == PAYLOAD_SAMPLE;
    auto_free char *shortened = is_sample ? shorten_start(text, room) : shorten_end(text, room);
    append_styled(printer, style_of(payload), shortened);
    append_styled(printer, STYLE_BOLD, repeats.text);
}

static void append_call(struct printer *printer, const struct outline_line *line, size_t column)
{
    struct figure repeats = format_repeats(line->repeats);
    const char *kind = function_kind_label(printer->trace, line->function);
    auto_free char *argument = line->payload ? payload_describe(line->payload) : NULL;
    auto_free char *result = line->result ? payload_describe(line->result) : NULL;
    struct off_cpu off_cpu = cost_off_cpu_ns(&printer->cost, line->off_cpu);
    struct figure blocked = format_off_cpu("blocked", off_cpu.blocked);
    struct figure preempted = format_off_cpu("preempted", off_cpu.preempted);
    struct figure end = {""};
    if (line->end != END_RETURNED)
        end = format_figure(" [%s]", frame_end_name(line->end));
    const char *start = line->is_call || line->kind == LINE_CLOSE ? "" : " [already running]";
    const char *before = line->kind == LINE_CLOSE ? "} " : "";
    const char *after = line->kind == LINE_OPEN ? " {" : "";

    buffer_text(&printer->line, before);
    append_name(printer, line->function,
                column + strlen(before) + text_width(repeats.text) + strlen(start) +
                    strlen(end.text) + strlen(after) + strlen(kind) +
                    (argument ? 1 + strlen(argument) : 0) + (result ? 1 + strlen(result) : 0) +
                    text_width(blocked.text) + text_width(preempted.text));
    append_styled(printer, STYLE_DIM, kind);
    if (argument) {
        buffer_text(&printer->line, line->payload->type == PAYLOAD_VALUES ? "" : " ");
        append_styled(printer, STYLE_GREEN, argument);
    }
    if (result) {
        buffer_text(&printer->line, " ");
        append_styled(printer, STYLE_GREEN, result);
    }
    append_styled(printer, STYLE_BOLD, repeats.text);
    append_styled(printer, STYLE_YELLOW, blocked.text);
    append_styled(printer, STYLE_YELLOW, preempted.text);
    append_styled(printer, STYLE_DIM, start);
    bool is_ordinary = line->end == END_OUTSIDE || (line->end == END_CUT && !printer->was_killed);
    append_styled(printer, is_ordinary ? STYLE_DIM : STYLE_RED, end.text);
    buffer_text(&printer->line, after);
}

static void print_line(struct printer *printer, const struct outline_line *line)
{
    printer->line.count = 0;
    append_time(printer, line);
    size_t column = TIME_WIDTH + LEVEL_WIDTH + append_indentation(printer, line->depth);
    if (line->kind == LINE_PATTERN)
        append_styled(printer, STYLE_BOLD,
                      format_figure("repeat ×%" PRIu64 ":", line->repeats).text);
    else if (line->kind == LINE_LOST)
        append_styled(printer, STYLE_RED,
                      format_figure("[%s lost]", format_counted(line->repeats, "event").text).text);
    else if (line->kind == LINE_PAYLOAD)
        append_payload(printer, line, column);
    else
        append_call(printer, line, column);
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
    terminal_say(&printer->terminal, STYLE_BOLD, "%s %" PRIu32 "%s%s%s of process %" PRIu32,
                 track->is_own ? "Thread" : "Coroutine stack, begun in thread", thread->tid,
                 *thread->name ? " (" : "", thread->name, *thread->name ? ")" : "", thread->pid);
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
    fputc('\n', printer->terminal.stream);
    if (killer)
        terminal_say(&printer->terminal, STYLE_RED,
                     "The process died of %s with this stack, innermost first:", signal);
    else
        terminal_say(&printer->terminal, STYLE_PLAIN, "Still open at the end, innermost first:");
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

struct error *print_replay(struct trace *trace, const struct selection *selection,
                           const struct replay_options *options, const struct terminal *terminal,
                           struct progress *progress)
{
    auto_free char **names = allocate(trace->names.count, sizeof *names);
    auto_free struct listing **listings = allocate(trace->names.count, sizeof(struct listing *));
    size_t room = MAX(terminal->width, WIDTH_WITHOUT_LEVELS) - WIDTH_WITHOUT_LEVELS;
    struct printer printer = {
        .reader = {take_lines, begin_track, end_track},
        .trace = trace,
        .cost = cost_of_trace(trace, true),
        .terminal = *terminal,
        .most_levels = MIN(MAX(room / LEVEL_WIDTH, FEWEST_LEVELS), MOST_LEVELS),
        .names = names,
        .graphs = options->graphs,
        .listings = listings,
    };
    print_notes(terminal, trace);
    struct error *error = replay_trace(trace, selection, options, &printer.reader, progress);
    if (!error && !printer.printed_track)
        fputs(trace->calls ? "No calls match these options.\n" : "No calls.\n", terminal->stream);
    else if (!error && options->graphs && !printer.printed_block)
        terminal_print_line(terminal, STYLE_YELLOW,
                            "No blocks were recorded here; `record --blocks GLOB` records those of "
                            "a function.");
    for (size_t i = 0; i < trace->names.count; i++) {
        free(names[i]);
        if (listings[i])
            listing_free(listings[i]);
        free(listings[i]);
    }
    vector_free(&printer.line);
    return error;
}
