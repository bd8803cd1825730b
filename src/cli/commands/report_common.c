/* What surrounds the rows in each view of `fluoro report`. */
#include <inttypes.h>

#include "analysis/contents.h"
#include "analysis/cost.h"
#include "cli/commands/report.h"
#include "names/names.h"

enum {
    /* Below this, an exact count would take its room from the names. */
    WIDTH_FOR_EXACT_COUNTS = 100,
    /* Every run is preempted now and then. */
    OFF_CPU_PERCENT = 1,
};

size_t report_most_rows(const struct report *report, size_t usual)
{
    if (report->top)
        return report->top;
    return report->all || report->format != REPORT_TABLE ? SIZE_MAX : usual;
}

struct rows report_begin_rows(struct report *report, const char *key)
{
    if (report->format == REPORT_CSV)
        return (struct rows){.out = stdout, .naming = true};
    report->json = (struct json){.out = stdout};
    json_begin_object(&report->json, NULL);
    json_bool(&report->json, "raw", report->selection.raw);
    write_trace_state(&report->json, report->trace);
    json_begin_array(&report->json, key);
    return (struct rows){.out = stdout, .json = &report->json, .naming = true};
}

void report_end_rows(struct report *report)
{
    if (report->format == REPORT_CSV) {
        struct terminal errors = terminal_of(stderr);
        print_notes(&errors, report->trace);
        return;
    }
    json_end_array(&report->json);
}

void report_end_output(struct report *report)
{
    if (report->format == REPORT_JSON)
        json_end_object(&report->json);
}

void report_function_fields(struct rows *rows, const struct trace *trace, uint32_t function)
{
    const struct trace_function *described = &trace->described.functions.items[function];
    rows_text(rows, "name", trace_function_name(trace, function));
    rows_text(rows, "module", trace_module_name(trace, function));
    rows_number(rows, "address", described->address);
    rows_text(rows, "file", *described->file ? described->file : NULL);
    rows_number_if(rows, "line", described->line, described->line);
}

void report_off_cpu_fields(struct rows *rows, bool is_known, struct off_cpu ns)
{
    rows_number_if(rows, "off_cpu_ns", is_known, off_cpu_sum(ns));
    rows_number_if(rows, "blocked_ns", is_known, ns.blocked);
    rows_number_if(rows, "preempted_ns", is_known, ns.preempted);
}

struct figure report_format_off_cpu(uint64_t ns)
{
    return ns ? format_duration(ns) : (struct figure){""};
}

bool report_shows_off_cpu(const struct report *report, uint64_t off_cpu_ns, uint64_t all_ns)
{
    return (report->has_switches || report->is_estimated) &&
           (report->sort == SORT_OFF_CPU ||
            (off_cpu_ns && off_cpu_ns >= all_ns / 100 * OFF_CPU_PERCENT));
}

/* Such as " from 1ms to 2ms in thread 7", or "". */
static char *describe_selection(const struct selection *selection)
{
    bool has_end = selection->to_ns != SELECTION_NO_END;
    auto_free char *thread = string_format(" in thread %" PRIu64, selection->tid);
    return string_format("%s%s%s%s%s", selection->from_ns ? " from " : "",
                         selection->from_ns ? format_duration(selection->from_ns).text : "",
                         has_end ? " up to " : "",
                         has_end ? format_duration(selection->to_ns).text : "",
                         selection->tid ? thread : "");
}

bool report_print_heading(const struct report *report, bool anything_ran, const char *format, ...)
{
    auto_free char *figures = string_of_arguments(format);
    const struct terminal *terminal = &report->terminal;
    const struct trace *trace = report->trace;
    auto_free char *command = trace_command_line(trace);
    terminal_say_briefly(terminal, STYLE_BOLD, "%s", *command ? command : trace->path);

    auto_free char *selection = describe_selection(&report->selection);
    terminal_say(terminal, STYLE_PLAIN, "%s%s; the recording took %s",
                 anything_ran ? figures : "No calls", selection,
                 format_duration(trace_duration_ns(trace)).text);
    if (anything_ran)
        fputc('\n', terminal->stream);
    else
        print_notes(terminal, trace);
    return anything_ran;
}

/* Speaks of the module with the most nameless functions, if they are the majority. */
static void print_advice_on_names(const struct report *report, const function_list *shown)
{
    const struct descriptions *described = &report->trace->described;
    auto_free size_t *nameless = allocate(described->modules.count, sizeof *nameless);
    size_t all_nameless = 0;
    uint32_t worst = 0;
    vector_each (id, shown) {
        const struct trace_function *function = &described->functions.items[*id];
        if (*function->name || function->module >= described->modules.count)
            continue;
        all_nameless++;
        if (++nameless[function->module] > nameless[worst])
            worst = function->module;
    }
    if (2 * all_nameless <= shown->count || !*described->modules.items[worst].path)
        return;
    auto_free char *advice = names_advice(described->modules.items[worst].path);
    terminal_say(&report->terminal, STYLE_YELLOW, "Most of these functions have no name; %s",
                 advice);
}

void report_print_footing(const struct report *report, const function_list *shown)
{
    struct cost cost = cost_of_trace(report->trace, false);
    double probe_ns = cost.inner_ns + cost.outer_ns;
    if (trace_is_counts_only(report->trace))
        report_print_remark(report,
                            "Calls were only counted; record without --clock none for times.");
    else if (report->is_estimated && report->trace->samples)
        report_print_remark(report, "Times are estimates of the untraced run, from events and "
                                    "samples; --raw gives what the probes measured.");
    else if (probe_ns > 0 && report->selection.raw)
        report_print_remark(report, "Times include the probes' cost of %.1fns a call.", probe_ns);
    else if (probe_ns > 0)
        report_print_remark(report,
                            "The probes' cost of %.1fns a call is taken out; --raw leaves it in.",
                            probe_ns);
    print_notes(&report->terminal, report->trace);
    print_advice_on_names(report, shown);
}

struct figure report_format_count(const struct report *report, uint64_t count)
{
    return report->terminal.width < WIDTH_FOR_EXACT_COUNTS ? format_short_count(count)
                                                           : format_count(count);
}
