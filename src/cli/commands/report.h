/* The views of `fluoro report`, and what they share. */
#pragma once

#include "cli/options/reading.h"
#include "cli/print/rows.h"
#include "cli/print/units.h"

enum report_format {
    REPORT_TABLE,
    REPORT_CSV,
    REPORT_JSON,
};

extern const char *const report_format_names[];

enum report_sort {
    SORT_CPU,
    SORT_WAIT,
    SORT_SELF,
    SORT_TOTAL,
    SORT_CALLS,
    SORT_MIN,
    SORT_P50,
    SORT_P99,
    SORT_MAX,
    SORT_OFF_CPU,
    SORT_NAME,
    SORT_MODULE,
    SORT_UNSET,
};

/* By `enum report_sort`. */
extern const char *const report_sort_names[];

struct report {
    struct selection selection;
    enum report_format format;
    enum report_sort sort;
    uint64_t top; /* 0 where the user gave none */
    bool all, tree;
    const char *callers, *histogram;

    struct trace *trace;
    struct progress *progress;
    bool has_switches;
    bool is_estimated; /* the view's times rest on samples too */
    struct terminal terminal;
    struct json json;
};

must_check struct error *report_functions(struct report *report);
must_check struct error *report_tree(struct report *report);
must_check struct error *report_callers(struct report *report);
must_check struct error *report_histogram(struct report *report);

#define UNCOUNTED_MEANING "has no probes: only samples saw it, and its calls are unknown"

/* How many rows to show: `usual` in a table and all for a program, unless the user chose. */
size_t report_most_rows(const struct report *report, size_t usual);

/* Starts CSV, or JSON with the rows under `key`. The header's fields come next. */
struct rows report_begin_rows(struct report *report, const char *key);
void report_end_rows(struct report *report);
/* Before this, JSON can take more members. */
void report_end_output(struct report *report);

/* The fields that identify a function: name, module, address, file and line. */
void report_function_fields(struct rows *rows, const struct trace *trace, uint32_t function);

/* off_cpu_ns, blocked_ns and preempted_ns. */
void report_off_cpu_fields(struct rows *rows, bool is_known, struct off_cpu ns);

/* A cell for time off the processor: empty for none, so that the eye finds the rest. */
struct figure report_format_off_cpu(uint64_t ns);

/* Whether that much of the time is worth a column. */
bool report_shows_off_cpu(const struct report *report, uint64_t off_cpu_ns, uint64_t all_ns);

/* Above a table: what was traced and selected. False if nothing ran, which it then says. */
bool report_print_heading(const struct report *report, bool anything_ran, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A line below a table. */
#define report_print_remark(report, ...) terminal_say(&(report)->terminal, STYLE_DIM, __VA_ARGS__)

typedef VECTOR(uint32_t) function_list;

/* Below a table: how times were corrected, the notes, and how to name the `shown` functions. */
void report_print_footing(const struct report *report, const function_list *shown);

/* Exact where there is room. */
struct figure report_format_count(const struct report *report, uint64_t count);
