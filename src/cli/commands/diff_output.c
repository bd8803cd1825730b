/* fluoro diff: the table, and the rows for programs. */
#include "analysis/cost.h"
#include "base/text.h"
#include "cli/commands/diff.h"
#include "cli/print/shorten.h"
#include "cli/print/table.h"

enum {
    USUAL_ROWS = 25,
    TIME_COLUMNS = 5, /* the first */
};

static const struct table_column columns[] = {
    {"change", COLUMN_NUMBER, 0, 0},  {"%", COLUMN_NUMBER, 0, 4},
    {"noise", COLUMN_NUMBER, 0, 6},   {"before", COLUMN_NUMBER, 0, 5},
    {"after", COLUMN_NUMBER, 0, 3},   {"calls before", COLUMN_NUMBER, 0, 2},
    {"+calls", COLUMN_NUMBER, 0, 0},  {"module", COLUMN_TEXT, 8, 1},
    {"function", COLUMN_NAME, 22, 0},
};

static const char *const verdict_names[] = {"passed", "failed", "inconclusive"};

/* The side that names the function. */
static enum side latest_side(const struct change *change)
{
    return change->sides[AFTER].function == NO_FUNCTION ? BEFORE : AFTER;
}

static const char *presence_of(const struct change *change)
{
    if (change->sides[BEFORE].function == NO_FUNCTION)
        return "new";
    return change->sides[AFTER].function == NO_FUNCTION ? "gone" : "both";
}

static void write_figures(struct rows *rows, const struct change *change)
{
    const struct side_sums *before = &change->sides[BEFORE], *after = &change->sides[AFTER];
    rows_number(rows, "calls_before", before->calls);
    rows_number(rows, "calls_after", after->calls);
    rows_signed_if(rows, "calls_change", true, change->calls);
    rows_number_if(rows, "self_ns_before", before->is_timed, before->self_ns);
    rows_number_if(rows, "self_ns_after", after->is_timed, after->self_ns);
    rows_signed_if(rows, "self_ns_change", change->is_timed, change->self_ns);
    rows_number_if(rows, "noise_ns", change->is_timed, change->noise_ns);
    rows_bool(rows, "significant", change->is_finding);
}

static void write_fields(struct rows *rows, const struct diff *diff, const struct change *change)
{
    const struct side_sums *before = &change->sides[BEFORE], *after = &change->sides[AFTER];
    enum side side = latest_side(change);
    report_function_fields(rows, diff->traces[side], change->sides[side].function);
    rows_text(rows, "name_before",
              before->function == NO_FUNCTION
                  ? NULL
                  : trace_function_name(diff->traces[BEFORE], before->function));
    rows_text(rows, "presence", presence_of(change));
    write_figures(rows, change);
    rows_number_if(rows, "total_ns_before", before->is_timed, before->total_ns);
    rows_number_if(rows, "total_ns_after", after->is_timed, after->total_ns);
    rows_end_row(rows);
}

static size_t count_findings(const struct comparison *comparison)
{
    size_t findings = 0;
    vector_each (change, &comparison->changes)
        findings += change->is_finding;
    return findings;
}

static void write_summary(struct json *json, const struct diff *diff)
{
    for (enum side side = 0; side < SIDES; side++) {
        json_begin_object(json, side == BEFORE ? "before" : "after");
        json_string(json, "path", diff->traces[side]->path);
        json_number(json, "runs", diff->gate.runs[side].count);
        write_trace_state(json, diff->traces[side]);
        json_end_object(json);
    }
    json_begin_object(json, "whole");
    write_figures(&(struct rows){.json = json}, &diff->comparison.whole);
    json_end_object(json);
    json_number(json, "findings", count_findings(&diff->comparison));
    const struct gate *gate = &diff->gate;
    json_real(json, "growth_percent", 100 * gate->growth.share);
    json_real(json, "noise_percent", 100 * gate->growth.noise);
    json_bool(json, "failed", gate->verdict == VERDICT_FAILED);
    json_string(json, "verdict", gate->limit.is_given ? verdict_names[gate->verdict] : NULL);
}

void diff_write_rows(const struct diff *diff)
{
    struct json json = {.out = stdout};
    struct rows rows = {
        .out = stdout, .json = diff->format == REPORT_JSON ? &json : NULL, .naming = true};
    if (rows.json) {
        json_begin_object(&json, NULL);
        write_summary(&json, diff);
        json_begin_array(&json, "functions");
    }
    write_fields(&rows, diff, &(struct change){0});
    for (size_t i = 0; i < MIN(diff->comparison.changes.count, diff->top ?: SIZE_MAX); i++) {
        rows_begin_row(&rows);
        write_fields(&rows, diff, &diff->comparison.changes.items[i]);
    }
    if (rows.json) {
        json_end_array(&json);
        json_end_object(&json);
    }
}

static struct figure with_sign(int64_t number, struct figure (*format)(uint64_t))
{
    struct figure figure;
    const char *sign = number < 0 ? "-" : "+";
    snprintf(figure.text, sizeof figure.text, "%s%.30s", number ? sign : "",
             format(llabs(number)).text);
    return figure;
}

static struct figure format_growth(int64_t change, uint64_t before)
{
    struct figure figure = {""};
    double percent = 100 * (double)change / as_real(before);
    if (before)
        snprintf(figure.text, sizeof figure.text, "%+.*f%%", fabs(percent) < 10, percent);
    return figure;
}

/* A cold disk or a slow peer is a true finding, but none about the function's code. */
static const char *waiting_mark(const struct change *change)
{
    double blocked_ns =
        as_real(change->sides[AFTER].blocked_ns) - as_real(change->sides[BEFORE].blocked_ns);
    return change->is_finding && 2 * blocked_ns / (double)change->self_ns > 1 ? " [blocked]" : "";
}

static void add_row(struct table *table, const struct diff *diff, const struct change *change)
{
    enum style direction = change->self_ns > 0 ? STYLE_RED : STYLE_GREEN;
    enum style style = change->is_finding ? direction : STYLE_DIM;
    const struct side_sums *before = &change->sides[BEFORE], *after = &change->sides[AFTER];
    auto_free char *noise = string_format("±%s", format_duration(change->noise_ns).text);
    table_add(table, style,
              change->is_finding ? with_sign(change->self_ns, format_duration).text : "~");
    table_add(table, style,
              change->is_finding ? format_growth(change->self_ns, before->self_ns).text : "");
    table_add(table, STYLE_DIM, change->is_timed ? noise : "");
    table_add(table, STYLE_PLAIN, before->is_timed ? format_duration(before->self_ns).text : "-");
    table_add(table, STYLE_PLAIN, after->is_timed ? format_duration(after->self_ns).text : "-");
    table_add(table, STYLE_PLAIN, format_count(before->calls).text);
    table_add(table, change->calls ? STYLE_BOLD : STYLE_DIM,
              with_sign(change->calls, format_count).text);

    enum side side = latest_side(change);
    uint32_t function = change->sides[side].function;
    bool is_in_both = side == AFTER && before->function != NO_FUNCTION;
    auto_free char *mark = string_format(" [%s]", presence_of(change));
    table_add(table, STYLE_DIM, trace_module_name(diff->traces[side], function));
    table_add_between(table, "", STYLE_CYAN, trace_function_name(diff->traces[side], function),
                      is_in_both ? waiting_mark(change) : mark);
}

static void print_fact(const struct terminal *terminal, enum style style, char *text)
{
    auto_free char *printable = text_printable(text);
    auto_free char *line = shorten_end(printable, terminal->width);
    terminal_print(terminal, style, line);
    fputc('\n', terminal->stream);
    free(text);
}

static void print_check(const struct terminal *terminal, const struct gate *gate)
{
    static const enum style styles[] = {STYLE_GREEN, STYLE_RED, STYLE_YELLOW};
    struct figure (*format)(uint64_t) =
        gate_measure(gate) == MEASURE_CALLS ? format_count : format_duration;
    const struct time_growth *growth = &gate->growth;
    auto_free char *subject = gate_subject(gate);
    print_fact(terminal, styles[gate->verdict],
               string_format("Check   %s: %s → %s, %+.1f%% ±%.1f%% in the %s",
                             verdict_names[gate->verdict],
                             format(whole_ns(round(growth->values[BEFORE]))).text,
                             format(whole_ns(round(growth->values[AFTER]))).text,
                             100 * growth->share, 100 * growth->noise, subject));
}

static void print_heading(const struct terminal *terminal, const struct diff *diff)
{
    for (enum side side = 0; side < SIDES; side++) {
        auto_free char *command = trace_command_line(diff->traces[side]);
        size_t runs = diff->gate.runs[side].count;
        auto_free char *among = string_format(", the median of %zu runs", runs);
        print_fact(terminal, STYLE_BOLD,
                   string_format("%-7s %s%s: %s", side == BEFORE ? "Before" : "After",
                                 diff->traces[side]->path, runs > 1 ? among : "", command));
    }
    const struct change *whole = &diff->comparison.whole;
    const struct side_sums *before = &whole->sides[BEFORE], *after = &whole->sides[AFTER];
    if (diff->gate.limit.is_given)
        print_check(terminal, &diff->gate);
    else if (whole->is_timed)
        print_fact(terminal, STYLE_PLAIN,
                   string_format("Time    %s → %s, %s: %s the noise of ±%s",
                                 format_duration(before->self_ns).text,
                                 format_duration(after->self_ns).text,
                                 with_sign(whole->self_ns, format_duration).text,
                                 whole->is_finding ? "beyond" : "within",
                                 format_duration(whole->noise_ns).text));
    print_fact(
        terminal, STYLE_PLAIN,
        string_format("Calls   %s → %s, %s", format_count(before->calls).text,
                      format_count(after->calls).text,
                      whole->calls ? with_sign(whole->calls, format_count).text : "the same"));
    fputc('\n', terminal->stream);
}

static void print_verdict(const struct terminal *terminal, const struct diff *diff, size_t findings,
                          size_t recounted)
{
    auto_free char *some = string_format("%s function%s changed in self time beyond the noise",
                                         format_count(findings).text, plural(findings));
    const char *times = findings ? some : "No finding: no function's time changed beyond the noise";
    auto_free char *calls =
        string_format("%s function%s another number of calls", format_count(recounted).text,
                      recounted == 1 ? " has" : "s have");
    auto_free char *line = string_format(
        "%s; %s.", diff->comparison.whole.is_timed ? times : "Only calls can be compared",
        recounted ? calls : "all numbers of calls are the same");
    terminal_print_line(terminal, STYLE_PLAIN, line);
}

void diff_print_table(const struct diff *diff)
{
    const struct comparison *comparison = &diff->comparison;
    struct terminal terminal = terminal_of(stdout);
    print_heading(&terminal, diff);
    size_t changed = 0, recounted = 0, findings = count_findings(comparison);
    vector_each (change, &comparison->changes) {
        changed += change->is_finding || change->calls;
        recounted += change->calls != 0;
    }
    size_t shown = diff->all ? comparison->changes.count : MIN(changed, diff->top ?: USUAL_ROWS);
    struct table table = {.columns = columns,
                          .column_count = COUNT_OF(columns),
                          .hidden = comparison->whole.is_timed ? 0 : (1U << TIME_COLUMNS) - 1};
    for (size_t i = 0; i < shown; i++)
        add_row(&table, diff, &comparison->changes.items[i]);
    if (shown) {
        table_print(&table, &terminal);
        putchar('\n');
    }
    print_verdict(&terminal, diff, findings, recounted);
    if (shown > findings && comparison->whole.is_timed)
        terminal_print_line(&terminal, STYLE_DIM, "~ is a change in self time within the noise.");
    if (comparison->was_busy)
        terminal_print_line(&terminal, STYLE_YELLOW,
                            "The machine seems to have been busy, which makes the noise larger.");
    if (shown < changed)
        terminal_print_line(&terminal, STYLE_DIM,
                            "These changed most; --all shows every function.");
    for (enum side side = 0; side < SIDES; side++)
        print_notes(&terminal, diff->traces[side]);
}
