/* fluoro report: a row for each function. */
#include "analysis/profile.h"
#include "cli/report.h"
#include "cli/table.h"

/* With the lines around it, about one screen. */
enum {
    USUAL_ROWS = 25
};

enum mark {
    MARK_PROBES,
    MARK_INFERRED,
    MARK_INEXACT,
    MARK_COUNT,
};

static const struct {
    char sign;
    const char *meaning;
} marks[MARK_COUNT] = {
    [MARK_PROBES] = {'~', "is mostly probe cost as measured, so its times are rough"},
    [MARK_INFERRED] = {'?', "has ends that were inferred, so its times may be too long"},
    [MARK_INEXACT] = {'+', "may have had more calls, through a pointer"},
};

static const struct table_column columns[] = {
    {"self%", COLUMN_NUMBER, 0, 0}, {"self", COLUMN_NUMBER, 0, 0}, {"total", COLUMN_NUMBER, 0, 6},
    {"calls", COLUMN_NUMBER, 0, 5}, {"p50", COLUMN_NUMBER, 0, 2},  {"p99", COLUMN_NUMBER, 0, 3},
    {"max", COLUMN_NUMBER, 0, 1},   {"module", COLUMN_TEXT, 8, 4}, {"function", COLUMN_NAME, 22, 0},
};

static uint64_t sort_value(const struct function_profile *row, enum report_sort sort)
{
    const uint64_t values[SORT_UNSET] = {
        [SORT_SELF] = row->self_ns, [SORT_TOTAL] = row->total_ns, [SORT_CALLS] = row->calls,
        [SORT_MIN] = row->min_ns,   [SORT_P50] = row->p50_ns,     [SORT_P99] = row->p99_ns,
        [SORT_MAX] = row->max_ns,
    };
    return values[sort];
}

static int in_chosen_order(const void *left, const void *right, void *context)
{
    const struct function_profile *a = left, *b = right;
    const struct report *report = context;
    const struct trace *trace = report->reading.trace;
    int order;
    if (report->sort == SORT_NAME)
        order = strcmp(trace_function_name(trace, a->function),
                       trace_function_name(trace, b->function));
    else if (report->sort == SORT_MODULE)
        order =
            strcmp(trace_module_name(trace, a->function), trace_module_name(trace, b->function));
    else
        order = COMPARE(sort_value(b, report->sort), sort_value(a, report->sort));
    if (!order)
        order = COMPARE(b->self_ns, a->self_ns);
    return order ? order : COMPARE(a->function, b->function);
}

static bool has_inexact_count(const struct trace *trace, const struct function_profile *row)
{
    return trace->described.functions.items[row->function].flags & FUNCTION_COUNT_INEXACT;
}

static void write_fields(struct rows *rows, const struct trace *trace,
                         const struct function_profile *row)
{
    report_function_fields(rows, trace, row->function);
    rows_number(rows, "calls", row->calls);
    rows_number(rows, "total_ns", row->total_ns);
    rows_number(rows, "self_ns", row->self_ns);
    rows_number(rows, "min_ns", row->min_ns);
    rows_number(rows, "p50_ns", row->p50_ns);
    rows_number(rows, "p99_ns", row->p99_ns);
    rows_number(rows, "max_ns", row->max_ns);
    rows_text(rows, "off_cpu_ns", NULL);
    rows_number(rows, "probe_ns", row->probe_ns);
    rows_bool(rows, "mostly_probe_cost", row->mostly_probes);
    rows_number(rows, "inferred_ends", row->inferred_ends);
    rows_bool(rows, "count_inexact", has_inexact_count(trace, row));
    rows_end_row(rows);
}

static void write_rows(struct report *report, const struct profile *profile, size_t count)
{
    struct rows rows = report_begin_rows(report, "functions");
    rows_begin_header(&rows);
    write_fields(&rows, report->reading.trace, &(struct function_profile){0});
    for (size_t i = 0; i < count; i++) {
        rows_begin_row(&rows);
        write_fields(&rows, report->reading.trace, &profile->functions.items[i]);
    }
    report_end_rows(report);
}

static void add_name(struct table *table, const struct trace *trace,
                     const struct function_profile *row, bool *marks_used)
{
    const bool applies[MARK_COUNT] = {
        [MARK_PROBES] = row->mostly_probes,
        [MARK_INFERRED] = row->inferred_ends > 0,
        [MARK_INEXACT] = has_inexact_count(trace, row),
    };
    char signs[MARK_COUNT + 2] = " ";
    size_t length = 1;
    for (size_t mark = 0; mark < MARK_COUNT; mark++) {
        if (applies[mark])
            signs[length++] = marks[mark].sign;
        marks_used[mark] |= applies[mark];
    }
    table_add_between(table, "", STYLE_CYAN, trace_function_name(trace, row->function),
                      length > 1 ? signs : "");
}

static void add_figures(struct table *table, const struct report *report,
                        const struct function_profile *row, uint64_t all_ns)
{
    table_add(table, report_share_style(row->self_ns, all_ns),
              format_share(row->self_ns, all_ns).text);
    table_add(table, STYLE_PLAIN, format_duration(row->self_ns).text);
    table_add(table, STYLE_PLAIN, format_duration(row->total_ns).text);
    table_add(table, STYLE_PLAIN, report_format_count(report, row->calls).text);
    const uint64_t per_call[] = {row->p50_ns, row->p99_ns, row->max_ns};
    for (size_t i = 0; i < COUNT_OF(per_call); i++)
        table_add(table, STYLE_PLAIN, row->calls ? format_duration(per_call[i]).text : "-");
}

static void print_table(const struct report *report, const struct profile *profile, size_t count)
{
    const struct trace *trace = report->reading.trace;
    size_t all = profile->functions.count;
    auto_free char *figures =
        string_format("%s call%s of %s function%s, %s in all", format_count(profile->calls).text,
                      plural(profile->calls), format_count(all).text, plural(all),
                      format_duration(profile->self_ns).text);
    if (!report_print_heading(report, all > 0, figures))
        return;

    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    auto_vector function_list shown = {0};
    bool marks_used[MARK_COUNT] = {false};
    uint64_t shown_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const struct function_profile *row = &profile->functions.items[i];
        add_figures(&table, report, row, profile->self_ns);
        table_add(&table, STYLE_DIM, trace_module_name(trace, row->function));
        add_name(&table, trace, row, marks_used);
        vector_push(&shown, row->function);
        shown_ns += row->self_ns;
    }
    table_print(&table, &report->terminal);

    fputc('\n', report->terminal.stream);
    for (size_t mark = 0; mark < MARK_COUNT; mark++)
        if (marks_used[mark])
            report_print_remark(report, "%c %s", marks[mark].sign, marks[mark].meaning);
    if (count < all)
        report_print_remark(report, "The top %s by %s hold %s of the time; --all shows all %s.",
                            format_count(count).text, report_sort_names[report->sort],
                            format_share(shown_ns, profile->self_ns).text, format_count(all).text);
    report_print_footing(report, &shown);
}

struct error *report_functions(struct report *report)
{
    struct profile profile;
    struct error *error = profile_build(report->reading.trace, &report->selection,
                                        report->reading.progress, &profile);
    if (error)
        return error;
    if (profile.functions.count)
        qsort_r(profile.functions.items, profile.functions.count, sizeof *profile.functions.items,
                in_chosen_order, report);
    size_t count = MIN(profile.functions.count, report_most_rows(report, USUAL_ROWS));
    if (report->format == REPORT_TABLE)
        print_table(report, &profile, count);
    else
        write_rows(report, &profile, count);
    vector_free(&profile.functions);
    return NULL;
}
