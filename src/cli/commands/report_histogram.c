/* fluoro report --hist: how long the single calls of a function took. */
#include "analysis/contents.h"
#include "analysis/cost.h"
#include "analysis/durations.h"
#include "cli/commands/report.h"
#include "cli/print/table.h"

enum {
    /* A glob can match thousands; the rest are an option away. */
    USUAL_FUNCTIONS = 3,
    MOST_BINS = 20,
    MOST_BAR_WIDTH = 40,
    LEAST_BAR_WIDTH = 8,
    WIDTH_WITHOUT_BAR = 60,
};

static const struct table_column columns[] = {
    {"from", COLUMN_NUMBER, 0, 0},  {"below", COLUMN_NUMBER, 0, 2}, {"calls", COLUMN_NUMBER, 0, 0},
    {"share", COLUMN_NUMBER, 0, 1}, {"latency", COLUMN_TEXT, 0, 0},
};

/* The finest bins that fit a screen. Narrower ones than the clock's step would be a comb. */
static bin_list choose_bins(const struct histogram *histogram, double step_ns)
{
    for (unsigned bits = HISTOGRAM_DOUBLING_BITS;; bits--) {
        bin_list bins = histogram_bins(histogram, bits, whole_ns(2 * step_ns));

        if (!bits || bins.count <= MOST_BINS)
            return bins;
        vector_free(&bins);
    }
}

static void write_fields(struct rows *rows, const struct trace *trace, uint32_t function,
                         const struct bin *bin)
{
    report_function_fields(rows, trace, function);
    rows_number(rows, "from_ns", bin->from);
    rows_number(rows, "below_ns", bin->below);
    rows_number(rows, "calls", bin->count);
    rows_end_row(rows);
}

static void write_rows(struct report *report, const struct durations *durations,
                       const function_list *functions)
{
    const struct trace *trace = report->trace;
    struct rows rows = report_begin_rows(report, "histogram");
    write_fields(&rows, trace, 0, &(struct bin){0});
    vector_each (function, functions) {
        auto_vector bin_list bins =
            choose_bins(&durations->functions.items[*function].histogram, trace_tick_ns(trace));
        vector_each (bin, &bins) {
            rows_begin_row(&rows);
            write_fields(&rows, trace, *function, bin);
        }
    }
    report_end_rows(report);
    report_end_output(report);
}

/* One call among millions still shows, since the outliers are what people look for. */
static char *draw_bar(uint64_t count, uint64_t most, size_t width)
{
    double steps = as_real(count) / as_real(most) * as_real(width * BAR_STEPS_PER_CELL);
    return format_bar((size_t)ceil(steps));
}

static bool holds(const struct bin *bin, uint64_t ns)
{
    return bin->from <= ns && ns < bin->below;
}

static void print_histogram(const struct report *report, uint32_t function,
                            const struct function_durations *durations)
{
    const struct trace *trace = report->trace;
    const struct histogram *histogram = &durations->histogram;
    uint64_t p50_ns = histogram_percentile(histogram, 50);
    uint64_t p99_ns = histogram_percentile(histogram, 99);
    terminal_say(&report->terminal, STYLE_BOLD, "%s (%s): %s", trace_function_name(trace, function),
                 trace_module_name(trace, function),
                 format_counted(durations->calls, call_noun(trace)).text);
    terminal_say(&report->terminal, STYLE_PLAIN, "min %s, p50 %s, mean %s, p90 %s, p99 %s, max %s",
                 format_duration(histogram->least).text, format_duration(p50_ns).text,
                 format_duration(whole_ns(durations->sum_ns / as_real(durations->calls))).text,
                 format_duration(histogram_percentile(histogram, 90)).text,
                 format_duration(p99_ns).text, format_duration(histogram->greatest).text);
    print_if_too_short(&report->terminal, trace, function);

    auto_vector bin_list bins = choose_bins(histogram, trace_tick_ns(trace));
    uint64_t most = 0;
    vector_each (bin, &bins)
        most = MAX(most, bin->count);
    size_t room = MAX(report->terminal.width, WIDTH_WITHOUT_BAR + LEAST_BAR_WIDTH);
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    vector_each (bin, &bins) {
        auto_free char *bar =
            draw_bar(bin->count, most, MIN(room - WIDTH_WITHOUT_BAR, MOST_BAR_WIDTH));
        auto_free char *marks = string_format("%s%s", holds(bin, p50_ns) ? " p50" : "",
                                              holds(bin, p99_ns) ? " p99" : "");
        table_add(&table, STYLE_PLAIN, format_duration(bin->from).text);
        table_add(&table, STYLE_DIM, format_duration(bin->below).text);
        table_add(&table, STYLE_PLAIN, format_count(bin->count).text);
        table_add(&table, STYLE_PLAIN,
                  bin->count ? format_share(bin->count, durations->calls).text : "");
        table_add_between(&table, "", STYLE_CYAN, bar, marks);
    }
    table_print_paragraph(&table, &report->terminal);
}

static void print_histograms(const struct report *report, const struct durations *durations,
                             const function_list *shown, size_t all)
{
    if (!report_print_heading(report, all > 0, "Single calls of %s matching '%s'",
                              format_counted(all, "function").text, report->histogram))
        return;
    vector_each (function, shown)
        print_histogram(report, *function, &durations->functions.items[*function]);
    if (shown->count < all)
        report_print_remark(report, "These are the top %s by time; --all shows all %s.",
                            format_count(shown->count).text, format_count(all).text);
    auto_free char *glob = shell_word(report->histogram);
    report_print_remark(report, "`fluoro replay --slowest %s` explains the slowest call.", glob);
    report_print_footing(report, shown);
}

static int more_time_first(const void *left, const void *right, void *context)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct function_durations *functions = context;
    return COMPARE(functions[b].sum_ns, functions[a].sum_ns) ?: COMPARE(a, b);
}

struct error *report_histogram(struct report *report)
{
    struct trace *trace = report->trace;
    auto_free bool *wanted = NULL;
    cleanup_with(durations_free) struct durations durations = {0};
    struct error *error = match_functions(trace, report->histogram, &wanted);
    if (!error)
        error = durations_find(trace, &report->selection, wanted, report->progress, &durations);
    if (error)
        return error;

    auto_vector function_list functions = {0};
    for (uint32_t function = 0; function < durations.functions.count; function++)
        if (durations.functions.items[function].calls)
            vector_push(&functions, function);
    size_t all = functions.count;
    vector_sort_with(&functions, more_time_first, durations.functions.items);
    functions.count = MIN(all, report_most_rows(report, USUAL_FUNCTIONS));
    if (report->format == REPORT_TABLE)
        print_histograms(report, &durations, &functions, all);
    else
        write_rows(report, &durations, &functions);
    return NULL;
}
