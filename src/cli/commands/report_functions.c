/* fluoro report: a row for each function. */
#include "analysis/contents.h"
#include "analysis/cost.h"
#include "analysis/overview/overview.h"
#include "analysis/profile.h"
#include "cli/commands/report.h"
#include "cli/print/table.h"

/* With the lines around it, about one screen. */
enum {
    USUAL_ROWS = 25,
    USUAL_KERNEL_ROWS = 10,
    USUAL_SIDE_ROWS = 5,
    /* Less of the time is worth no row beside the main table. */
    LEAST_SIDE_PERCENT = 1,
};

enum mark {
    MARK_PROBES,
    MARK_INFERRED,
    MARK_INEXACT,
    MARK_UNTIMED,
    MARK_UNCOUNTED,
    MARK_MUTED,
    MARK_BRIEF,
    MARK_COUNT,
};

static const struct {
    char sign;
    const char *meaning;
    const char *with_samples; /* where that differs */
} marks[MARK_COUNT] = {
    [MARK_PROBES] = {'~', .meaning = "is mostly probe cost as measured, so its times are rough"},
    [MARK_INFERRED] = {'?', .meaning = "has ends that were inferred, so its times may be too long"},
    [MARK_INEXACT] = {'+', .meaning = "may have had more calls, through a pointer"},
    [MARK_UNTIMED] = {'#', "has calls that were only counted, and are not in its times",
                      "has calls that were only counted: samples give their time"},
    [MARK_UNCOUNTED] = {'*', .meaning = UNCOUNTED_MEANING},
    [MARK_MUTED] = {'!', "was muted: its later calls are missing, and their time is its callers'",
                    "was muted: its later calls are missing, and samples give their time"},
    [MARK_BRIEF] = {'<', "is too short to measure, so its time is its callers'",
                    "is too short to measure: samples give its time"},
};

enum column {
    CPU_SHARE,
    CPU,
    WAIT_SHARE,
    WAIT,
    SHARE,
    SELF,
    ERROR,
    TOTAL,
    BLOCKED,
    PREEMPTED,
    CALLS,
    P50,
    P99,
    LONGEST,
    MODULE,
    FUNCTION,
};

static const struct table_column columns[] = {
    [CPU_SHARE] = {"cpu%", COLUMN_NUMBER, 0, 0},   [CPU] = {"cpu", COLUMN_NUMBER, 0, 0},
    [WAIT_SHARE] = {"wait%", COLUMN_NUMBER, 0, 0}, [WAIT] = {"wait", COLUMN_NUMBER, 0, 0},
    [ERROR] = {"±", COLUMN_NUMBER, 0, 1},          [SHARE] = {"self%", COLUMN_NUMBER, 0, 0},
    [SELF] = {"self", COLUMN_NUMBER, 0, 0},        [TOTAL] = {"total", COLUMN_NUMBER, 0, 9},
    [BLOCKED] = {"blocked", COLUMN_NUMBER, 0, 7},  [PREEMPTED] = {"preempted", COLUMN_NUMBER, 0, 5},
    [CALLS] = {"calls", COLUMN_NUMBER, 0, 8},      [P50] = {"p50", COLUMN_NUMBER, 0, 3},
    [P99] = {"p99", COLUMN_NUMBER, 0, 4},          [LONGEST] = {"max", COLUMN_NUMBER, 0, 2},
    [MODULE] = {"module", COLUMN_TEXT, 8, 6},      [FUNCTION] = {"function", COLUMN_NAME, 22, 0},
};

static uint64_t sort_value(const struct function_profile *row, enum report_sort sort)
{
    const uint64_t values[SORT_UNSET] = {
        [SORT_CPU] = function_cpu_ns(row), [SORT_WAIT] = off_cpu_sum(row->self_off_cpu_ns),
        [SORT_SELF] = row->self_ns,        [SORT_TOTAL] = row->total_ns,
        [SORT_CALLS] = row->calls,         [SORT_MIN] = row->min_ns,
        [SORT_P50] = row->p50_ns,          [SORT_P99] = row->p99_ns,
        [SORT_MAX] = row->max_ns,          [SORT_OFF_CPU] = off_cpu_sum(row->off_cpu_ns),
    };
    return values[sort];
}

static int in_chosen_order(const void *left, const void *right, void *context)
{
    const struct function_profile *a = left, *b = right;
    const struct report *report = context;
    const struct trace *trace = report->trace;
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
        order = COMPARE(b->self_ns, a->self_ns) ?: COMPARE(b->untimed_calls, a->untimed_calls);
    return order ? order : COMPARE(a->function, b->function);
}

static bool cuts_counts(const struct report *report)
{
    return report->selection.from_ns || report->selection.to_ns != SELECTION_NO_END;
}

typedef VECTOR(char *) hint_list;

/* By function, with NULL for most. */
static hint_list hints_of(const struct trace *trace)
{
    hint_list hints = {0};
    vector_resize(&hints, trace->names.count);
    vector_each (hint, &trace->described.attachments)
        if (hint->type == ATTACHMENT_HINT && hint->function < hints.count &&
            !hints.items[hint->function] && hint->size)
            hints.items[hint->function] = string_of_bytes(hint->bytes, hint->size);
    return hints;
}

static void print_hints(const struct report *report, const function_list *shown)
{
    struct table_column hint_columns[] = {{"no name", COLUMN_NAME, 22, 0},
                                          {"hint", COLUMN_TEXT, 20, 0}};
    const struct trace *trace = report->trace;
    struct table table = {.columns = hint_columns, .column_count = COUNT_OF(hint_columns)};
    hint_list hints = hints_of(trace);
    vector_each (function, shown) {
        if (!hints.items[*function])
            continue;
        if (!strstr(trace_function_name(trace, *function), "+0x"))
            hint_columns[0].title = "function";
        table_add(&table, STYLE_CYAN, trace_function_name(trace, *function));
        table_add(&table, STYLE_PLAIN, hints.items[*function]);
    }
    vector_free_all(&hints);
    table_print_paragraph(&table, &report->terminal);
}

static void write_fields(struct rows *rows, const struct report *report,
                         const struct profile *profile, const char *hint,
                         const struct function_profile *row)
{
    const struct trace *trace = report->trace;
    bool knows_off_cpu = row->is_timed && report->has_switches;
    report_function_fields(rows, trace, row->function);
    rows_number(rows, "calls", row->calls);
    rows_number_if(rows, "total_ns", row->is_timed, row->total_ns);
    rows_number_if(rows, "self_ns", row->is_timed, row->self_ns);
    rows_number_if(rows, "min_ns", row->is_timed, row->min_ns);
    rows_number_if(rows, "p50_ns", row->is_timed, row->p50_ns);
    rows_number_if(rows, "p99_ns", row->is_timed, row->p99_ns);
    rows_number_if(rows, "max_ns", row->is_timed, row->max_ns);
    report_off_cpu_fields(rows, knows_off_cpu, row->off_cpu_ns);
    rows_number_if(rows, "self_off_cpu_ns", knows_off_cpu, off_cpu_sum(row->self_off_cpu_ns));
    rows_number_if(rows, "probe_ns", row->is_timed, row->probe_ns);
    rows_bool(rows, "mostly_probe_cost", row->mostly_probes);
    rows_number(rows, "inferred_ends", row->inferred_ends);
    rows_bool(rows, "count_inexact",
              function_has_flag(trace, row->function, FUNCTION_COUNT_INEXACT) ||
                  (row->untimed_calls && cuts_counts(report)));
    rows_number(rows, "untimed_calls", row->untimed_calls);
    rows_text(rows, "kind", function_kind(trace, row->function));
    rows_number(rows, "kernel_samples", row->kernel_samples);
    rows_bool(rows, "muted", function_has_flag(trace, row->function, FUNCTION_MUTED));
    rows_text(rows, "hint", hint ? hint : "");
    rows_bool(rows, "too_short", function_has_flag(trace, row->function, FUNCTION_BRIEF));
    rows_number_if(rows, "cpu_ns", row->is_timed && profile->knows_cpu, function_cpu_ns(row));
    rows_number(rows, "timed_calls", row->calls - row->untimed_calls);
    rows_number(rows, "samples", row->samples);
    rows_number_if(rows, "self_error_ns", row->is_timed, row->self_error_ns);
    rows_bool(rows, "counted", !function_has_flag(trace, row->function, FUNCTION_UNCOUNTED));
    rows_number(rows, "inlined_ns", row->inlined_ns);
    rows_end_row(rows);
}

static void write_sums(struct report *report, const struct profile *profile)
{
    struct rows rows = {.json = &report->json};
    uint64_t wait_ns = off_cpu_sum(profile->off_cpu_ns);
    rows_number_if(&rows, "cpu_ns", profile->knows_cpu, profile->self_ns - wait_ns);
    rows_number_if(&rows, "wait_ns", profile->knows_cpu, wait_ns);
    json_number(rows.json, "samples", profile->samples);
    json_number(rows.json, "kernel_lost", profile->kernel_lost);
    json_begin_array(rows.json, "kernel_functions");
    vector_each (row, &profile->kernel) {
        rows_begin_row(&rows);
        report_function_fields(&rows, report->trace, row->function);
        rows_number(&rows, "samples", row->samples);
        rows_number(&rows, "self_samples", row->self_samples);
        rows_number(&rows, "total_ns", row->total_ns);
        rows_number(&rows, "self_ns", row->self_ns);
        rows_end_row(&rows);
    }
    json_end_array(rows.json);
}

static void write_rows(struct report *report, const struct profile *profile, size_t count)
{
    struct rows rows = report_begin_rows(report, "functions");
    hint_list hints = hints_of(report->trace);
    write_fields(&rows, report, profile, NULL, &(struct function_profile){0});
    for (size_t i = 0; i < count; i++) {
        rows_begin_row(&rows);
        write_fields(&rows, report, profile, hints.items[profile->functions.items[i].function],
                     &profile->functions.items[i]);
    }
    vector_free_all(&hints);
    report_end_rows(report);
    if (report->format == REPORT_JSON)
        write_sums(report, profile);
    report_end_output(report);
}

static void add_name(struct table *table, const struct trace *trace,
                     const struct function_profile *row, bool *marks_used)
{
    const bool applies[MARK_COUNT] = {
        [MARK_PROBES] = row->mostly_probes,
        [MARK_INFERRED] = row->inferred_ends > 0,
        [MARK_INEXACT] = function_has_flag(trace, row->function, FUNCTION_COUNT_INEXACT),
        [MARK_UNTIMED] = row->untimed_calls && trace->calls,
        [MARK_UNCOUNTED] = function_has_flag(trace, row->function, FUNCTION_UNCOUNTED),
        [MARK_BRIEF] = function_has_flag(trace, row->function, FUNCTION_BRIEF),
        [MARK_MUTED] = function_has_flag(trace, row->function, FUNCTION_MUTED),
    };
    char signs[MARK_COUNT + 2] = " ";
    size_t length = 1;
    for (size_t mark = 0; mark < MARK_COUNT; mark++) {
        if (applies[mark])
            signs[length++] = marks[mark].sign;
        marks_used[mark] |= applies[mark];
    }
    auto_free char *tail =
        string_format("%s%s", function_kind_label(trace, row->function), length > 1 ? signs : "");
    table_add_between(table, "", STYLE_CYAN, trace_function_name(trace, row->function), tail);
}

static void add_time(struct table *table, bool is_known, uint64_t ns)
{
    table_add(table, STYLE_PLAIN, is_known ? format_duration(ns).text : "-");
}

static void add_part(struct table *table, bool is_known, uint64_t ns, uint64_t all_ns)
{
    table_add(table, share_style(ns, all_ns), is_known ? format_share(ns, all_ns).text : "-");
    add_time(table, is_known, ns);
}

static void add_figures(struct table *table, const struct report *report,
                        const struct profile *profile, const struct function_profile *row)
{
    uint64_t wait_ns = off_cpu_sum(profile->off_cpu_ns);
    add_part(table, row->is_timed, function_cpu_ns(row), profile->self_ns - wait_ns);
    add_part(table, row->is_timed, off_cpu_sum(row->self_off_cpu_ns), wait_ns);
    add_part(table, row->is_timed, row->self_ns, profile->self_ns);
    table_add(table, STYLE_DIM, format_duration(row->self_error_ns).text);
    add_time(table, row->is_timed, row->total_ns);
    struct off_cpu off_cpu = table->hidden & 1U << WAIT ? row->off_cpu_ns : row->self_off_cpu_ns;
    table_add(table, STYLE_PLAIN, report_format_off_cpu(off_cpu.blocked).text);
    table_add(table, STYLE_PLAIN, report_format_off_cpu(off_cpu.preempted).text);
    bool is_counted = !function_has_flag(report->trace, row->function, FUNCTION_UNCOUNTED);
    table_add(table, STYLE_PLAIN, is_counted ? report_format_count(report, row->calls).text : "-");
    const uint64_t per_call[] = {row->p50_ns, row->p99_ns, row->max_ns};
    for (size_t i = 0; i < COUNT_OF(per_call); i++)
        add_time(table, row->calls > row->untimed_calls, per_call[i]);
}

/* The time that leads a table in this order. */
static enum report_sort lead_of(const struct profile *profile, enum report_sort sort)
{
    if (!profile->knows_cpu || sort == SORT_SELF || sort == SORT_OFF_CPU)
        return SORT_SELF;
    return sort == SORT_WAIT ? SORT_WAIT : SORT_CPU;
}

static uint32_t shown_columns(const struct report *report, const struct profile *profile,
                              enum report_sort lead)
{
    const struct trace *trace = report->trace;
    uint32_t shown = 1U << CALLS | 1U << MODULE | 1U << FUNCTION;
    if (!trace->calls && !profile->is_estimated)
        return shown;
    shown |= 1U << TOTAL | (trace->calls ? 1U << P50 | 1U << P99 | 1U << LONGEST : 0);
    if (lead == SORT_CPU)
        return shown | 1U << CPU_SHARE | 1U << CPU |
               (profile->is_estimated && profile->samples ? 1U << ERROR : 0);
    if (lead == SORT_WAIT)
        return shown | 1U << WAIT_SHARE | 1U << WAIT |
               (profile->off_cpu_ns.preempted ? 1U << BLOCKED | 1U << PREEMPTED : 0);
    shown |= 1U << SHARE | 1U << SELF;
    if (!report->has_switches)
        return shown;
    return shown |
           report_shows_off_cpu(report, profile->off_cpu_ns.blocked, profile->self_ns) << BLOCKED |
           report_shows_off_cpu(report, profile->off_cpu_ns.preempted, profile->self_ns)
               << PREEMPTED;
}

static char *describe_time(const struct report *report, const struct profile *profile)
{
    uint64_t wait_ns = off_cpu_sum(profile->off_cpu_ns);
    if (!report->trace->calls && !profile->is_estimated)
        return string_copy("");
    if (!profile->knows_cpu)
        return string_format(", %s in all", format_duration(profile->self_ns).text);
    struct figure cpu = format_duration(profile->self_ns - wait_ns);
    if (report->has_switches)
        return string_format(", %s on the CPU, %s blocked, %s preempted", cpu.text,
                             format_duration(profile->off_cpu_ns.blocked).text,
                             format_duration(profile->off_cpu_ns.preempted).text);
    return wait_ns ? string_format(", %s on the CPU, %s waiting", cpu.text,
                                   format_duration(wait_ns).text)
                   : string_format(", %s on the CPU", cpu.text);
}

static bool print_heading(const struct report *report, const struct profile *profile)
{
    size_t all = 0;
    vector_each (row, &profile->functions)
        all += !function_has_flag(report->trace, row->function, FUNCTION_UNCOUNTED);
    auto_free char *time = describe_time(report, profile);
    return report_print_heading(report, profile->functions.count > 0, "%s of %s%s",
                                format_counted(profile->calls, "call").text,
                                format_counted(all, "function").text, time);
}

static void print_kernel_table(const struct report *report, const struct profile *profile)
{
    static const struct table_column kernel_columns[] = {
        {"self%", COLUMN_NUMBER, 0, 0}, {"self", COLUMN_NUMBER, 0, 0},
        {"total", COLUMN_NUMBER, 0, 3}, {"samples", COLUMN_NUMBER, 0, 2},
        {"module", COLUMN_TEXT, 8, 1},  {"kernel function", COLUMN_NAME, 22, 0},
    };
    const struct trace *trace = report->trace;
    struct table table = {.columns = kernel_columns, .column_count = COUNT_OF(kernel_columns)};
    size_t count = MIN(profile->kernel.count, report_most_rows(report, USUAL_KERNEL_ROWS));
    for (size_t i = 0; i < count; i++) {
        const struct kernel_profile *row = &profile->kernel.items[i];
        table_add(&table, share_style(row->self_samples, profile->kernel_samples),
                  format_share(row->self_samples, profile->kernel_samples).text);
        table_add(&table, STYLE_PLAIN, format_duration(row->self_ns).text);
        table_add(&table, STYLE_PLAIN, format_duration(row->total_ns).text);
        table_add(&table, STYLE_PLAIN, report_format_count(report, row->self_samples).text);
        table_add(&table, STYLE_DIM, trace_module_name(trace, row->function));
        table_add(&table, STYLE_CYAN, trace_function_name(trace, row->function));
    }
    table_print_paragraph(&table, &report->terminal);
    report_print_remark(report,
                        "Kernel times are estimates from %s, and part of the times above; --tree "
                        "shows the calls that they hit.",
                        format_counted(profile->kernel_samples, "sample").text);
}

static void print_doubt_of_whole(const struct report *report, const struct profile *profile)
{
    uint64_t probe_ns = 0;
    vector_each (row, &profile->functions)
        probe_ns += row->probe_ns;
    uint64_t cpu_ns = profile->self_ns - off_cpu_sum(profile->off_cpu_ns);
    if (profile->is_estimated && probe_ns > cpu_ns)
        report_print_remark(report,
                            "The probes took %s of the CPU time. So many slow the rest too, and "
                            "these times may be too long; --clock auto has fewer.",
                            format_share(probe_ns, probe_ns + cpu_ns).text);
    else if (!report->selection.raw && cost_swamps(probe_ns, profile->self_ns))
        report_print_remark(
            report, "The probes took %s of the time, so what is left may be off by %s in all.",
            format_share(probe_ns, probe_ns + profile->self_ns).text,
            format_duration(probe_ns / 100 * COST_ERROR_PERCENT).text);
}

/* What the tables have shown, for the lines beneath them. */
struct shown {
    function_list functions;
    bool marks[MARK_COUNT];
};

/* Of the first rows. Returns their part of the time that leads, or else of the calls. */
static struct figure print_rows(const struct report *report, const struct profile *profile,
                                enum report_sort lead, size_t count, struct shown *shown)
{
    const struct trace *trace = report->trace;
    struct table table = {.columns = columns,
                          .column_count = COUNT_OF(columns),
                          .hidden = ~shown_columns(report, profile, lead)};
    uint64_t part = 0, whole = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function_profile *row = &profile->functions.items[i];
        whole += sort_value(row, table.hidden & 1U << TOTAL ? SORT_CALLS : lead);
        if (i >= count)
            continue;
        part = whole;
        add_figures(&table, report, profile, row);
        table_add(&table, STYLE_DIM, trace_module_name(trace, row->function));
        add_name(&table, trace, row, shown->marks);
        vector_push(&shown->functions, row->function);
    }
    table_print_paragraph(&table, &report->terminal);
    return format_share(part, whole);
}

static int most_blocked_first(const void *left, const void *right)
{
    const struct function_profile *a = left, *b = right;
    return COMPARE(b->self_off_cpu_ns.blocked, a->self_off_cpu_ns.blocked)
               ?: COMPARE(a->function, b->function);
}

/* Sorts the rows anew. Those that were only preempted would repeat the table of work. */
static void print_waiting(const struct report *report, struct profile *profile, struct shown *shown)
{
    vector_sort(&profile->functions, most_blocked_first);
    uint64_t least_ns = MAX(profile->self_ns / 100 * LEAST_SIDE_PERCENT, 1);
    size_t count = 0;
    while (count < MIN(profile->functions.count, report_most_rows(report, USUAL_SIDE_ROWS)) &&
           profile->functions.items[count].self_off_cpu_ns.blocked >= least_ns)
        count++;
    if (count)
        print_rows(report, profile, SORT_WAIT, count, shown);
}

static int most_inlined_first(const void *left, const void *right)
{
    const struct function_profile *a = left, *b = right;
    return COMPARE(b->inlined_ns, a->inlined_ns) ?: COMPARE(a->function, b->function);
}

/* Sorts the rows anew. */
static void print_inlined(const struct report *report, struct profile *profile)
{
    static const struct table_column inlined_columns[] = {
        {"cpu%", COLUMN_NUMBER, 0, 0},
        {"cpu", COLUMN_NUMBER, 0, 0},
        {"module", COLUMN_TEXT, 8, 1},
        {"inlined in those above", COLUMN_NAME, 22, 0},
    };
    const struct trace *trace = report->trace;
    struct table table = {.columns = inlined_columns, .column_count = COUNT_OF(inlined_columns)};
    uint64_t cpu_ns = profile->self_ns - off_cpu_sum(profile->off_cpu_ns);
    vector_sort(&profile->functions, most_inlined_first);
    for (size_t i = 0; i < MIN(profile->functions.count, report_most_rows(report, USUAL_SIDE_ROWS));
         i++) {
        const struct function_profile *row = &profile->functions.items[i];
        if (row->inlined_ns <= cpu_ns / 100 * LEAST_SIDE_PERCENT)
            break;
        add_part(&table, true, row->inlined_ns, cpu_ns);
        table_add(&table, STYLE_DIM, trace_module_name(trace, row->function));
        table_add(&table, STYLE_CYAN, trace_function_name(trace, row->function));
    }
    table_print_paragraph(&table, &report->terminal);
}

static void print_tables(const struct report *report, struct profile *profile, size_t count)
{
    if (!print_heading(report, profile))
        return;
    struct shown shown = {0};
    enum report_sort lead = lead_of(profile, report->sort);
    uint32_t main_columns = shown_columns(report, profile, lead);
    struct figure part = print_rows(report, profile, lead, count, &shown);
    print_hints(report, &shown.functions);
    if (lead == SORT_CPU) {
        print_inlined(report, profile);
        print_waiting(report, profile, &shown);
    }
    if (profile->kernel.count)
        print_kernel_table(report, profile);
    for (size_t mark = 0; mark < MARK_COUNT; mark++)
        if (shown.marks[mark])
            report_print_remark(report, "%c %s", marks[mark].sign,
                                profile->is_estimated && marks[mark].with_samples
                                    ? marks[mark].with_samples
                                    : marks[mark].meaning);
    if (shown.marks[MARK_UNTIMED] && cuts_counts(report))
        report_print_remark(report,
                            "At the ends of this part, counted calls are shared out by time.");
    if (lead == SORT_SELF && main_columns & (1U << BLOCKED | 1U << PREEMPTED))
        report_print_remark(report,
                            "Time off the CPU, blocked or preempted, is part of the total.");
    if (report->is_estimated && report->trace->samples && profile->off_cpu_ns.blocked &&
        trace_has_several_processes(report->trace))
        report_print_remark(report, "A wait for another traced process includes that one's probes, "
                                    "and the time taken to patch it.");
    if (count < profile->functions.count)
        report_print_remark(report, "The top %s by %s hold %s of the %s; --all shows all %s.",
                            format_count(count).text, report_sort_names[report->sort], part.text,
                            !(main_columns & 1U << TOTAL) ? "calls"
                            : lead == SORT_CPU            ? "CPU time"
                            : lead == SORT_WAIT           ? "waiting"
                                                          : "time",
                            format_count(profile->functions.count).text);
    print_doubt_of_whole(report, profile);
    report_print_footing(report, &shown.functions);
    vector_free(&shown.functions);
}

static int most_sampled_first(const void *left, const void *right)
{
    const struct kernel_profile *a = left, *b = right;
    int order = COMPARE(b->self_ns, a->self_ns) ?: COMPARE(b->total_ns, a->total_ns);
    return order ? order : COMPARE(a->function, b->function);
}

struct error *report_functions(struct report *report)
{
    struct profile profile;
    struct error *error =
        profile_by_shortcut(report->trace, &report->selection, report->progress, &profile);
    if (error)
        return error;
    if ((report->sort == SORT_CPU || report->sort == SORT_WAIT) && !profile.knows_cpu) {
        profile_free(&profile);
        return error_hint(error_new("%s can't tell work from waiting: that takes samples, or the "
                                    "scheduler's switches",
                                    report->selection.raw ? "--raw" : report->trace->path),
                          "use --sort self");
    }
    report->is_estimated = profile.is_estimated;
    if (report->sort == SORT_UNSET)
        report->sort = profile.knows_cpu && (profile.is_estimated || report->trace->calls)
                           ? SORT_CPU
                       : report->trace->calls ? SORT_SELF
                                              : SORT_CALLS;
    vector_sort_with(&profile.functions, in_chosen_order, report);
    vector_sort(&profile.kernel, most_sampled_first);
    size_t count = MIN(profile.functions.count, report_most_rows(report, USUAL_ROWS));
    if (report->format == REPORT_TABLE)
        print_tables(report, &profile, count);
    else
        write_rows(report, &profile, count);
    warn_of_lost_kernel_records(profile.kernel_lost);
    profile_free(&profile);
    return NULL;
}
