/* fluoro report --callers: a row for each caller of the chosen functions. */
#include "analysis/callers.h"
#include "cli/commands/report.h"
#include "cli/print/table.h"

/* A glob can match thousands; the rest are an option away. */
enum {
    USUAL_CALLEES = 10
};

static const struct table_column columns[] = {
    {"total%", COLUMN_NUMBER, 0, 0}, {"total", COLUMN_NUMBER, 0, 0},
    {"self", COLUMN_NUMBER, 0, 2},   {"calls", COLUMN_NUMBER, 0, 0},
    {"module", COLUMN_TEXT, 8, 1},   {"function and its callers", COLUMN_NAME, 26, 0},
};

/* `context` holds for each function the sum of its edges. */
static int heavier_first(const void *left, const void *right, void *context)
{
    const struct call_edge *a = left, *b = right, *sums = context;
    if (a->callee != b->callee)
        return COMPARE(sums[b->callee].total_ns, sums[a->callee].total_ns)
                   ?: COMPARE(a->callee, b->callee);
    int order = COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->calls, a->calls);
    return order ?: COMPARE(a->caller, b->caller);
}

static void write_fields(struct rows *rows, const struct trace *trace, const struct call_edge *edge)
{
    bool has_caller = edge->caller != NO_FUNCTION;
    report_function_fields(rows, trace, edge->callee);
    rows_text(rows, "caller", has_caller ? trace_function_name(trace, edge->caller) : NULL);
    rows_text(rows, "caller_module", has_caller ? trace_module_name(trace, edge->caller) : NULL);
    rows_number(rows, "calls", edge->calls + edge->untimed_calls);
    rows_number(rows, "total_ns", edge->total_ns);
    rows_number(rows, "self_ns", edge->self_ns);
    rows_number(rows, "untimed_calls", edge->untimed_calls);
    rows_end_row(rows);
}

static void write_rows(struct report *report, const edge_list *edges)
{
    struct rows rows = report_begin_rows(report, "callers");
    write_fields(&rows, report->trace, &(struct call_edge){0});
    vector_each (edge, edges) {
        rows_begin_row(&rows);
        write_fields(&rows, report->trace, edge);
    }
    report_end_rows(report);
    report_end_output(report);
}

static void add_figures(struct table *table, const struct report *report, enum style style,
                        const struct call_edge *edge)
{
    table_add(table, style, format_duration(edge->total_ns).text);
    table_add(table, style, format_duration(edge->self_ns).text);
    table_add(table, style,
              edge->calls + edge->untimed_calls || !edge->self_ns
                  ? report_format_count(report, edge->calls + edge->untimed_calls).text
                  : "-");
}

static void add_callee(struct table *table, const struct report *report, uint32_t callee,
                       const struct call_edge *sum)
{
    table_add(table, STYLE_PLAIN, "");
    add_figures(table, report, STYLE_BOLD, sum);
    table_add(table, STYLE_DIM, trace_module_name(report->trace, callee));
    table_add(table, STYLE_BOLD, trace_function_name(report->trace, callee));
}

static void add_caller(struct table *table, const struct report *report,
                       const struct call_edge *edge, uint64_t callee_ns)
{
    const struct trace *trace = report->trace;
    if (edge->untimed_calls) {
        const struct figure calls = report_format_count(report, edge->untimed_calls);
        const char *const cells[] = {"", "", "", calls.text, ""};
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            table_add(table, STYLE_PLAIN, cells[i]);
        table_add_between(table, "← ", STYLE_DIM, "(only counted; samples place their time)", "");
        return;
    }
    table_add(table, share_style(edge->total_ns, callee_ns),
              format_share(edge->total_ns, callee_ns).text);
    add_figures(table, report, STYLE_PLAIN, edge);
    if (edge->caller == NO_FUNCTION) {
        table_add(table, STYLE_PLAIN, "");
        table_add_between(table, "← ", STYLE_DIM, "(no traced caller)", "");
        return;
    }
    table_add(table, STYLE_DIM, trace_module_name(trace, edge->caller));
    table_add_between(table, "← ", STYLE_CYAN, trace_function_name(trace, edge->caller),
                      edge->caller == edge->callee ? " (recursion)" : "");
}

static void print_table(const struct report *report, const edge_list *edges,
                        const struct call_edge *sums, size_t callees)
{
    if (!report_print_heading(report, callees > 0, "Callers of %s matching '%s'",
                              format_counted(callees, "function").text, report->callers))
        return;
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    auto_vector function_list shown = {0};
    vector_each (edge, edges) {
        if (edge == edges->items || edge[-1].callee != edge->callee)
            add_callee(&table, report, edge->callee, &sums[edge->callee]);
        add_caller(&table, report, edge, sums[edge->callee].total_ns);
        if (edge->caller != NO_FUNCTION)
            vector_push(&shown, edge->caller);
    }
    table_print_paragraph(&table, &report->terminal);
    vector_each (edge, edges)
        if (edge == edges->items || edge[-1].callee != edge->callee)
            print_if_too_short(&report->terminal, report->trace, edge->callee);
    report_print_remark(report,
                        "A caller's row gives the function's time in the calls from there.");
    size_t most = report_most_rows(report, USUAL_CALLEES);
    if (most < callees)
        report_print_remark(report, "These are the top %s by total; --all shows all %s.",
                            format_count(most).text, format_count(callees).text);
    report_print_footing(report, &shown);
}

/* Keeps the edges of the first `most` callees, and returns how many callees there were. */
static size_t keep_first_callees(edge_list *edges, size_t most)
{
    size_t callees = 0;
    size_t kept = 0;
    vector_each (edge, edges) {
        callees += edge == edges->items || edge[-1].callee != edge->callee;
        kept += callees <= most;
    }
    edges->count = kept;
    return callees;
}

struct error *report_callers(struct report *report)
{
    struct trace *trace = report->trace;
    auto_free bool *wanted = NULL;
    auto_vector edge_list edges = {0};
    struct error *error = match_functions(trace, report->callers, &wanted);
    if (!error)
        error = callers_find(trace, &report->selection, wanted, report->progress, &edges);
    if (error)
        return error;

    report->is_estimated = trace->samples && !report->selection.raw;
    auto_free struct call_edge *sums = allocate(trace->names.count, sizeof *sums);
    vector_each (edge, &edges) {
        sums[edge->callee].calls += edge->calls + edge->untimed_calls;
        sums[edge->callee].self_ns += edge->self_ns;
        sums[edge->callee].total_ns += edge->total_ns;
    }
    vector_sort_with(&edges, heavier_first, sums);
    size_t callees = keep_first_callees(&edges, report_most_rows(report, USUAL_CALLEES));
    if (report->format == REPORT_TABLE)
        print_table(report, &edges, sums, callees);
    else
        write_rows(report, &edges);
    return NULL;
}
