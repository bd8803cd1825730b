#include "cli/commands/top_table.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/text.h"
#include "cli/print/shorten.h"
#include "cli/print/table.h"
#include "cli/print/units.h"

#define NS_PER_SECOND 1000000000
#define BAR_CELLS 8
/* Of the first line, what is not the command. */
#define TITLE_WIDTH 36
#define LEAST_COMMAND_WIDTH 12

const char *const top_key_names[] = {"self", "off-cpu", "rate",   "mean", "p99",
                                     "max",  "calls",   "module", "name", NULL};

/* As wide as their widest figures, so that columns stand still. */
static const struct table_column columns[] = {
    [TOP_SELF] = {"  self", COLUMN_NUMBER, 0, 0},  [TOP_OFF_CPU] = {"off-cpu", COLUMN_NUMBER, 0, 5},
    [TOP_RATE] = {"calls/s", COLUMN_NUMBER, 0, 8}, [TOP_MEAN] = {"  mean", COLUMN_NUMBER, 0, 6},
    [TOP_P99] = {"   p99", COLUMN_NUMBER, 0, 7},   [TOP_MAX] = {"   max", COLUMN_NUMBER, 0, 2},
    [TOP_CALLS] = {" calls", COLUMN_NUMBER, 0, 3}, [TOP_MODULE] = {"module", COLUMN_TEXT, 12, 4},
    [TOP_NAME] = {"function", COLUMN_NAME, 28, 0},
};

static bool is_active(const struct snapshot_row *row)
{
    return row->calls || row->self_ns || row->off_cpu_ns || (row->has_durations && !row->is_muted);
}

static bool matches(const char *search, const char *text)
{
    return strcasestr(text, search) || fnmatch(search, text, FNM_CASEFOLD) == 0;
}

static uint64_t figure_of(const struct snapshot_row *row, enum top_key key)
{
    const uint64_t figures[TOP_KEY_COUNT] = {
        [TOP_SELF] = row->self_ns,    [TOP_OFF_CPU] = row->off_cpu_ns, [TOP_RATE] = row->calls,
        [TOP_MEAN] = row->mean_ns,    [TOP_P99] = row->p99_ns,         [TOP_MAX] = row->max_ns,
        [TOP_CALLS] = row->all_calls,
    };
    return figures[key];
}

struct order {
    const struct snapshot *snapshot;
    const struct top_view *view;
};

/* Figures of this interval come before the old ones of muted functions, and those before none. */
static int rank_of(const struct snapshot_row *row, enum top_key key)
{
    bool is_sampled = key <= TOP_OFF_CPU && figure_of(row, key);
    return key >= TOP_CALLS || is_sampled ? 0 : row->is_muted ? 1 : is_active(row) ? 0 : 2;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const struct snapshot *snapshot = order->snapshot;
    const struct snapshot_row *a = *(const struct snapshot_row *const *)left;
    const struct snapshot_row *b = *(const struct snapshot_row *const *)right;
    enum top_key key = order->view->key;
    if (rank_of(a, key) != rank_of(b, key))
        return rank_of(a, key) - rank_of(b, key);
    int result = COMPARE(figure_of(b, key), figure_of(a, key));
    if (key >= TOP_MODULE)
        result = strcmp(snapshot_string(snapshot, key == TOP_NAME ? a->name : a->module),
                        snapshot_string(snapshot, key == TOP_NAME ? b->name : b->module));
    result = result ? result : COMPARE(b->calls, a->calls);
    result = result ? result : COMPARE(b->all_calls, a->all_calls);
    result = result ? result : COMPARE(a, b);
    return order->view->is_reversed ? -result : result;
}

top_rows top_select(const struct snapshot *snapshot, const struct top_view *view)
{
    top_rows rows = {0};
    for (size_t i = 0; i < snapshot->row_count; i++) {
        const struct snapshot_row *row = &snapshot->rows[i];
        bool is_shown = row->is_muted || (!view->only_muted && (view->is_live || is_active(row)));
        /* The others come and go with their samples, and have no other figure. */
        is_shown &= row->has_run || view->key <= TOP_OFF_CPU;
        if (is_shown &&
            (!view->search || matches(view->search, snapshot_string(snapshot, row->name)) ||
             matches(view->search, snapshot_string(snapshot, row->module))))
            vector_push(&rows, row);
    }
    struct order order = {snapshot, view};
    vector_sort_with(&rows, compare_rows, &order);
    return rows;
}

static struct figure format_rate(uint64_t count, uint64_t span_ns)
{
    double rate = (double)count * NS_PER_SECOND / (double)MAX(span_ns, 1);
    return count && rate < 0.95 ? format_figure("%.1g", rate)
                                : format_short_count((uint64_t)(rate + 0.5));
}

/* Most functions take well under 1%. */
static struct figure format_load(uint64_t ns, uint64_t span_ns)
{
    double percent = 100 * (double)ns / (double)MAX(span_ns, 1);
    return percent < 9.995 ? format_figure("%.2f%%", percent) : format_share(ns, span_ns);
}

static void print_title(const struct terminal *terminal, const struct snapshot *snapshot)
{
    auto_free char *whole = text_printable(snapshot_string(snapshot, snapshot->command));
    size_t room = MAX(terminal->width, TITLE_WIDTH + LEAST_COMMAND_WIDTH) - TITLE_WIDTH;
    auto_free char *command = shorten_end(whole, room);
    uint64_t seconds = snapshot->elapsed_ns / NS_PER_SECOND;
    terminal_print(terminal, STYLE_CYAN, "fluoro top  ");
    terminal_print(terminal, STYLE_BOLD, command);
    if (snapshot->pid)
        fprintf(terminal->stream, "  %spid %d  %" PRIu64 ":%02" PRIu64 ":%02" PRIu64 "%s",
                style_on(terminal, STYLE_DIM), snapshot->pid, seconds / 3600, seconds / 60 % 60,
                seconds % 60, style_off(terminal, STYLE_DIM));
    fputc('\n', terminal->stream);
}

static void print_total(const struct terminal *terminal, enum style style, const char *figure,
                        const char *label)
{
    terminal_print(terminal, style, figure);
    fputs(label, terminal->stream);
}

void top_print_summary(const struct terminal *terminal, const struct snapshot *snapshot,
                       const struct top_view *view)
{
    print_title(terminal, snapshot);
    if (!snapshot->span_ns) {
        const char *task = snapshot_string(snapshot, snapshot->task);
        print_total(terminal, STYLE_DIM, *task ? task : "measuring", "…\n");
        return;
    }
    uint64_t calls = 0, self_ns = 0, muted = 0;
    for (size_t i = 0; i < snapshot->row_count; i++) {
        calls += snapshot->rows[i].calls;
        self_ns += snapshot->rows[i].self_ns;
        muted += snapshot->rows[i].is_muted;
    }
    if (snapshot->lost_events)
        print_total(terminal, STYLE_RED, format_short_count(snapshot->lost_events).text,
                    " events lost, ");
    print_total(terminal, STYLE_BOLD, format_share(self_ns, snapshot->span_ns).text,
                snapshot->knows_switches ? " CPU, " : " with waiting, ");
    print_total(terminal, STYLE_BOLD, format_rate(calls, snapshot->span_ns).text, " calls/s, ");
    print_total(terminal, STYLE_BOLD, format_count(snapshot->row_count).text, " function");
    fprintf(terminal->stream, "%s seen, ", plural(snapshot->row_count));
    print_total(terminal, muted ? STYLE_YELLOW : STYLE_BOLD, format_count(muted).text, " muted");
    if (view->budget > 0)
        fprintf(terminal->stream, " for a budget of %g%%", 100 * view->budget);
    fputc('\n', terminal->stream);
}

static void add_figure(struct table *table, enum style style, bool is_known, struct figure figure)
{
    table_add(table, is_known ? style : STYLE_DIM, is_known ? figure.text : "-");
}

static void add_row(struct table *table, const struct snapshot *snapshot,
                    const struct snapshot_row *row, uint64_t most_self_ns)
{
    bool is_current = is_active(row) && (!row->is_muted || row->self_ns);
    enum style style = is_current ? STYLE_PLAIN : STYLE_DIM;
    add_figure(table, STYLE_BOLD, is_current, format_load(row->self_ns, snapshot->span_ns));
    auto_free char *bar = format_share_bar(is_current ? row->self_ns : 0, most_self_ns, BAR_CELLS);
    table_add(table, STYLE_GREEN, bar);
    add_figure(table, style, is_current && row->off_cpu_ns,
               format_load(row->off_cpu_ns, snapshot->span_ns));
    if (row->is_muted)
        table_add(table, STYLE_YELLOW, "muted");
    else
        add_figure(table, style, is_current && !row->is_uncounted,
                   format_rate(row->calls, snapshot->span_ns));
    add_figure(table, style, row->has_durations, format_duration(row->mean_ns));
    add_figure(table, style, row->has_durations, format_duration(row->p99_ns));
    add_figure(table, style, row->has_durations, format_duration(row->max_ns));
    add_figure(table, style, !row->is_uncounted, format_short_count(row->all_calls));
    table_add(table, STYLE_DIM, snapshot_string(snapshot, row->module));
    table_add_between(table, "", row->is_muted ? STYLE_YELLOW : style,
                      snapshot_string(snapshot, row->name),
                      row->is_muted       ? " !"
                      : row->is_uncounted ? " *"
                      : row->is_counted   ? " #"
                                          : "");
}

/* The bar comes second. */
static size_t place_of(enum top_key key)
{
    return key + (key > TOP_SELF);
}

void top_print_rows(const struct terminal *terminal, const struct snapshot *snapshot,
                    const struct top_view *view, const struct snapshot_row *const *rows,
                    size_t count)
{
    auto_free char *bar_title = string_format("%*s", BAR_CELLS, "");
    struct table_column shown[TOP_KEY_COUNT + 1] = {[1] = {bar_title, COLUMN_TEXT, 0, 1}};
    for (enum top_key key = 0; key < TOP_KEY_COUNT; key++)
        shown[place_of(key)] = columns[key];
    struct table_column *sorted = &shown[place_of(view->key)];
    auto_free char *title =
        string_format("%s%s", sorted->title + (*sorted->title == ' '),
                      (view->key >= TOP_MODULE) == view->is_reversed ? "▼" : "▲");
    sorted->title = view->is_live ? title : sorted->title;
    sorted->drop_order = 0;

    struct table table = {.columns = shown, .column_count = COUNT_OF(shown)};
    table.hidden = !view->is_live << 1 | !snapshot->knows_switches << place_of(TOP_OFF_CPU);
    uint64_t most_self_ns = 0;
    for (size_t i = 0; i < snapshot->row_count; i++)
        most_self_ns = MAX(most_self_ns, snapshot->rows[i].self_ns);
    for (size_t i = 0; i < count; i++)
        add_row(&table, snapshot, rows[i], MAX(most_self_ns, snapshot->span_ns / 100));
    table_print(&table, terminal);
}

const char *top_print_output_line(const struct terminal *terminal, enum style style,
                                  const char *line)
{
    size_t size = strcspn(line, "\n");
    auto_free char *text = string_format("%.*s", (int)size, line);
    for (char *at = text; (at = strpbrk(at, "\t\r"));)
        *at = ' ';
    terminal_print(terminal, style, text);
    fputc('\n', terminal->stream);
    return line + size + (line[size] == '\n');
}
