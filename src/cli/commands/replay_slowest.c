#include "cli/commands/replay_slowest.h"

#include <inttypes.h>

#include "analysis/contents.h"
#include "analysis/digest.h"
#include "base/text.h"
#include "cli/print/message.h"
#include "cli/print/shorten.h"
#include "cli/print/table.h"
#include "cli/print/units.h"

enum {
    SCREEN_LINES = 45,
    /* A gap, a remark and two commands, which may wrap. */
    FOOTING_LINES = 6,
    /* Also in a file: an event can be a megabyte. */
    MOST_LINE_WIDTH = 400,
    MOST_CALLERS = 8,
    MOST_CALLER_WIDTH = 48,
    LEVEL_WIDTH = 2,
    /* What the figures and a short name need beside the indentation. */
    WIDTH_WITHOUT_LEVELS = 64,
    OFF_CPU_COLUMN = 3,
    TYPICAL_COLUMN = 4,
};

static const struct table_column columns[] = {
    {"share", COLUMN_NUMBER, 0, 1},   {"time", COLUMN_NUMBER, 0, 0},
    {"self", COLUMN_NUMBER, 0, 3},    {"off-CPU", COLUMN_NUMBER, 0, 2},
    {"typical", COLUMN_NUMBER, 0, 0}, {"function", COLUMN_NAME, 40, 0},
};

struct screen {
    struct terminal terminal;
    const struct trace *trace;
    struct cost cost;
    const struct durations *durations;
    const struct anatomy *anatomy;
    size_t lines; /* so far */
};

/* Cuts the line short rather than wrap it. */
static __attribute__((format(printf, 3, 4))) void say(struct screen *screen, enum style style,
                                                      const char *format, ...)
{
    auto_free char *text = string_of_arguments(format);
    struct terminal terminal = screen->terminal;
    terminal.width = MIN(terminal.width, MOST_LINE_WIDTH);
    terminal_say_briefly(&terminal, style, "%s", text);
    screen->lines++;
}

static char *short_name(const struct screen *screen, uint32_t function, size_t width)
{
    auto_free char *name = text_printable(trace_function_name(screen->trace, function));
    return shorten_name(name, width);
}

static const struct anatomy_sums *whole_call(const struct screen *screen, enum subject subject)
{
    return &screen->anatomy->nodes.items[ANATOMY_ROOT].sums[subject];
}

static void print_heading(struct screen *screen)
{
    const struct found_call *call = &screen->durations->slowest;
    uint64_t calls = screen->durations->functions.items[call->function].calls;
    auto_free char *name = short_name(screen, call->function, screen->terminal.width / 2);
    const char *noun = call_noun(screen->trace);
    if (calls == 1)
        say(screen, STYLE_BOLD, "The only %s of %s", noun, name);
    else
        say(screen, STYLE_BOLD, "The slowest of %s of %s", format_counted(calls, noun).text, name);

    uint64_t typical_ns = whole_ns(whole_call(screen, SUBJECT_TYPICAL)->total_ns);
    double ratio = as_real(call->ns) / as_real(MAX(typical_ns, 1));
    auto_free char *factor = string_format(" (%.*f times as long)", ratio < 10, ratio);
    auto_free char *typical =
        string_format(", against %s for a typical call%s", format_duration(typical_ns).text,
                      typical_ns ? factor : "");
    enum frame_end end = screen->anatomy->calls[SUBJECT_SLOWEST].end;
    auto_free char *mark = string_format(" [%s]", frame_end_name(end));
    say(screen, STYLE_PLAIN, "Took      %s%s%s", format_duration(call->ns).text,
        end == END_RETURNED ? "" : mark, screen->anatomy->has_typical ? typical : "");

    const struct trace_thread *thread = &screen->trace->described.threads.items[call->thread];
    say(screen, STYLE_PLAIN, "Began     at %s, in thread %" PRIu32 "%s%s%s",
        format_duration(cost_ticks_ns(&screen->cost, call->start)).text, thread->tid,
        *thread->name ? " (" : "", thread->name, *thread->name ? ")" : "");
}

/* The nearest first, since the line may be cut. */
static void print_callers(struct screen *screen)
{
    const struct anatomy_call *call = &screen->anatomy->calls[SUBJECT_SLOWEST];
    auto_vector buffer list = {0};
    buffer_text(&list, call->callers.count ? "" : " none that was traced");
    for (size_t i = 0; i < MIN(call->callers.count, MOST_CALLERS); i++) {
        auto_free char *name =
            short_name(screen, call->callers.items[call->callers.count - 1 - i], MOST_CALLER_WIDTH);
        buffer_format(&list, "%s %s", i ? " ←" : "", name);
    }
    if (call->callers.count > MOST_CALLERS)
        buffer_format(&list, " ← %s more", format_count(call->callers.count - MOST_CALLERS).text);
    say(screen, STYLE_PLAIN, "Callers  %s", buffer_finish(&list));
}

static char *describe_off_cpu(const struct screen *screen, enum subject subject)
{
    struct off_cpu ns = cost_off_cpu_ns(&screen->cost, whole_call(screen, subject)->off_cpu);
    if (!off_cpu_sum(ns))
        return string_copy("none");
    return string_format("%s blocked, %s preempted", format_duration(ns.blocked).text,
                         format_duration(ns.preempted).text);
}

static void compare(struct screen *screen, const char *label, const char *slowest,
                    const char *typical)
{
    say(screen, STYLE_PLAIN, "%-9s %s%s%s", label, slowest,
        screen->anatomy->has_typical ? "; typical: " : "",
        screen->anatomy->has_typical ? typical : "");
}

static void print_circumstances(struct screen *screen)
{
    const struct anatomy_call *slowest = &screen->anatomy->calls[SUBJECT_SLOWEST];
    const struct anatomy_call *typical = &screen->anatomy->calls[SUBJECT_TYPICAL];
    if (slowest->argument)
        compare(screen, "Argument", slowest->argument, typical->argument ?: "none");
    auto_free char *off_cpu = describe_off_cpu(screen, SUBJECT_SLOWEST);
    auto_free char *typical_off_cpu = describe_off_cpu(screen, SUBJECT_TYPICAL);
    if (trace_has_switches(screen->trace))
        compare(screen, "Off CPU", off_cpu, typical_off_cpu);
    else
        say(screen, STYLE_PLAIN, "Off CPU   unknown: the scheduler's switches were not recorded");
    if (slowest->lost_events)
        say(screen, STYLE_RED, "Lost      %s within it",
            format_counted(slowest->lost_events, "event").text);
    if (!slowest->marker_count && !typical->marker_count)
        return;
    auto_free char *count =
        string_format("%s%s", format_count(slowest->marker_count).text,
                      slowest->marker_count > slowest->markers.count ? ", the first below" : "");
    compare(screen, "Events", count, format_count(typical->marker_count).text);
    vector_each (marker, &slowest->markers)
        say(screen, STYLE_GREEN, "          after %s: %s",
            format_duration(cost_ticks_ns(&screen->cost, marker->ticks)).text, marker->description);
}

static void add_name(struct table *table, const struct screen *screen,
                     const struct digest_line *line)
{
    size_t room = MAX(screen->terminal.width, WIDTH_WITHOUT_LEVELS + SCREEN_LINES / 2);
    /* Half the usual indentation keeps a deep tree on a narrow screen. */
    size_t level_width = room < WIDTH_WITHOUT_LEVELS + SCREEN_LINES ? 1 : LEVEL_WIDTH;
    auto_free char *lead = string_format("%*s", (int)(line->depth * level_width), "");
    struct figure repeats = format_repeats(line->node.sums[SUBJECT_SLOWEST].calls);
    if (line->kind == DIGEST_OTHERS) {
        auto_free char *text =
            string_format("(%s)", format_counted(line->count, "other function").text);
        table_add_between(table, lead, STYLE_DIM, text, repeats.text);
        return;
    }
    uint32_t function = line->node.function;
    const char *kind = !line->node.is_sampled ? function_kind_label(screen->trace, function)
                       : function_has_flag(screen->trace, function, FUNCTION_KERNEL)
                           ? " [kernel samples]"
                           : " [samples]";
    auto_free char *levels = string_format(" > … (%s levels)", format_count(line->count).text);
    auto_free char *tail =
        string_format("%s%s%s", kind, repeats.text, line->kind == DIGEST_LEVELS ? levels : "");
    table_add_between(table, lead, STYLE_CYAN,
                      trace_function_name(screen->trace, line->node.function), tail);
}

static void add_row(struct table *table, const struct screen *screen,
                    const struct digest_line *line)
{
    const struct anatomy_sums *slowest = &line->node.sums[SUBJECT_SLOWEST];
    const struct anatomy_sums *typical = &line->node.sums[SUBJECT_TYPICAL];
    uint64_t all_ns = screen->durations->slowest.ns;
    uint64_t ns = MIN(whole_ns(slowest->total_ns), all_ns);
    uint64_t self_ns = MIN(whole_ns(slowest->self_ns), ns);
    uint64_t off_cpu_ns = cost_ticks_ns(&screen->cost, off_cpu_sum(slowest->off_cpu));
    table_add(table, STYLE_PLAIN, slowest->calls ? format_share(ns, all_ns).text : "");
    table_add(table, STYLE_PLAIN, slowest->calls ? format_duration(ns).text : "-");
    table_add(table, share_style(self_ns, all_ns),
              slowest->calls ? format_duration(self_ns).text : "");
    table_add(table, STYLE_YELLOW, off_cpu_ns ? format_duration(off_cpu_ns).text : "");
    auto_free char *usual =
        string_format("%s%s", format_duration(whole_ns(typical->total_ns)).text,
                      format_repeats(line->node.sums[SUBJECT_TYPICAL].calls).text);
    table_add(table, STYLE_DIM, typical->calls ? usual : "-");
    add_name(table, screen, line);
}

static void print_tree(struct screen *screen)
{
    say(screen, STYLE_PLAIN, "%s", "");
    size_t room = SCREEN_LINES - FOOTING_LINES - screen->lines - 1; /* for the titles */
    auto_vector digest lines = digest_anatomy(screen->anatomy, room);
    bool was_off_cpu = off_cpu_sum(whole_call(screen, SUBJECT_SLOWEST)->off_cpu);
    struct table table = {
        .columns = columns,
        .column_count = COUNT_OF(columns),
        .hidden = !was_off_cpu << OFF_CPU_COLUMN | !screen->anatomy->has_typical << TYPICAL_COLUMN,
    };
    vector_each (line, &lines)
        add_row(&table, screen, line);
    table_print(&table, &screen->terminal);
}

static void print_commands(struct screen *screen, struct selection selection)
{
    select_call(screen->trace, &screen->durations->slowest, &selection);
    const char *path = screen->trace->path;
    auto_free char *unlike_option = string_format("%s%s", *path == '-' ? "./" : "", path);
    auto_free char *file = shell_word(unlike_option);
    auto_free char *thread = string_format(" --thread %" PRIu64, selection.tid);
    auto_free char *part =
        string_format("--from %" PRIu64 "ns --to %" PRIu64 "ns%s %s", selection.from_ns,
                      selection.to_ns, selection.tid ? thread : "", file);
    say(screen, STYLE_PLAIN, "%s", "");
    say(screen, STYLE_DIM, "To see this moment as a timeline:");
    static const char *const commands[] = {"export --format perfetto", "view"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        fprintf(screen->terminal.stream, "fluoro %s ", commands[i]);
        terminal_print(&screen->terminal, STYLE_PLAIN, part);
        fputc('\n', screen->terminal.stream);
    }
}

struct error *find_slowest(const struct reading *reading, const struct selection *selection,
                           const char *glob, bool **wanted, struct durations *durations)
{
    *durations = (struct durations){0};
    struct error *error = match_functions(reading->trace, glob, wanted);
    if (!error)
        error = durations_find(reading->trace, selection, *wanted, reading->progress, durations);
    if (error || durations->slowest.number)
        return error;
    if (selection_is_whole(selection))
        return error_hint(error_new("no timed call in %s matches '%s'", reading->trace->path, glob),
                          "`fluoro report --all` lists the functions that were called");
    return error_hint(error_new("no call that matches '%s' begins in the chosen part", glob),
                      "widen --from and --to, or leave out --thread");
}

struct error *replay_slowest(const struct reading *reading, const struct selection *selection,
                             const char *glob)
{
    auto_free bool *wanted = NULL;
    cleanup_with(durations_free) struct durations durations;
    struct error *error = find_slowest(reading, selection, glob, &wanted, &durations);
    if (error)
        return error;
    cleanup_with(anatomy_free) struct anatomy anatomy;
    error =
        anatomy_build(reading->trace, selection, wanted, &durations, reading->progress, &anatomy);
    if (error)
        return error;

    if (anatomy.has_more_paths)
        print_warning("the call has too many different paths: the later ones have no lines");
    struct terminal errors = terminal_of(stderr);
    print_notes(&errors, reading->trace);
    struct screen screen = {
        .terminal = terminal_of(stdout),
        .trace = reading->trace,
        .cost = cost_of_trace(reading->trace, true),
        .durations = &durations,
        .anatomy = &anatomy,
    };
    print_heading(&screen);
    print_callers(&screen);
    print_circumstances(&screen);
    print_tree(&screen);
    print_commands(&screen, *selection);
    return NULL;
}
