/* What the parts of `fluoro diff` share. */
#pragma once

#include "analysis/growth.h"
#include "cli/commands/report.h"

enum {
    EXIT_INCONCLUSIVE = 3
};

struct growth_limit {
    bool is_given;
    double share;
};

/* What --fail-above asks, and its answer. */
struct gate {
    struct growth_limit limit;
    const char *watched; /* a pattern, or NULL */
    bool with_waiting;
    uint64_t status; /* that the program is meant to end with */

    run_list runs[SIDES];
    bool has_counts_only;
    struct error *fault; /* of the first run that can't be judged */
    struct time_growth growth;
    enum verdict verdict;
};

struct diff {
    struct selection selection;
    enum report_format format;
    uint64_t top; /* 0 where the user gave none */
    bool all;
    struct gate gate;

    struct trace *traces[SIDES]; /* the median run of each */
    struct comparison comparison;
};

void gate_add_run(struct gate *gate, enum side side, const struct trace *trace,
                  const struct profile *profile);
/* The number of that side's median run. */
size_t gate_median_run(const struct gate *gate, enum side side);
/* Sets the growth and the verdict. Gives what to tell the user, unless it has passed. */
must_check struct error *gate_judge(struct gate *gate);
/* Such as "CPU time of parse". The caller frees it. */
char *gate_subject(const struct gate *gate);
enum measure gate_measure(const struct gate *gate);
void gate_free(struct gate *gate);

void diff_print_table(const struct diff *diff);
void diff_write_rows(const struct diff *diff);
