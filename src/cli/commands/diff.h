/* What the parts of `fluoro diff` share. */
#pragma once

#include "analysis/comparison.h"
#include "cli/commands/report.h"

struct growth_limit {
    bool is_given;
    double share;
};

struct diff {
    struct selection selection;
    enum report_format format;
    uint64_t top; /* 0 where the user gave none */
    bool all;
    struct growth_limit fail_above;

    struct trace *traces[SIDES];
    struct comparison comparison;
};

void diff_print_table(const struct diff *diff);
void diff_write_rows(const struct diff *diff, bool has_failed);
