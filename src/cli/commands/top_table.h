/* The lines of `fluoro top`, the same on the screen and in a file. */
#pragma once

#include "cli/print/terminal.h"
#include "top/snapshot.h"

/* In the order of the columns. */
enum top_key {
    TOP_SELF,
    TOP_OFF_CPU,
    TOP_RATE,
    TOP_MEAN,
    TOP_P99,
    TOP_MAX,
    TOP_CALLS,
    TOP_MODULE,
    TOP_NAME,
    TOP_KEY_COUNT,
};

/* For --sort; ends with NULL. */
extern const char *const top_key_names[];

struct top_view {
    enum top_key key;
    bool is_reversed;
    const char *search; /* a part of a name or a module in any case, or a glob; may be NULL */
    bool only_muted;
    bool is_live; /* on the screen: with idle functions, bars and the sort's arrow */
    double budget;
};

typedef VECTOR(const struct snapshot_row *) top_rows;

/* Those that the view shows, in its order. */
top_rows top_select(const struct snapshot *snapshot, const struct top_view *view);

/* Two lines: what is traced, and its totals. They may be wider than the terminal. */
void top_print_summary(const struct terminal *terminal, const struct snapshot *snapshot,
                       const struct top_view *view);

void top_print_rows(const struct terminal *terminal, const struct snapshot *snapshot,
                    const struct top_view *view, const struct snapshot_row *const *rows,
                    size_t count);

#define TOP_MUTED_LEGEND                                                                           \
    "! muted to keep the budget: its calls are unknown, and samples give its time"

/* Prints a line of a program's output safely, and gives the start of the next. */
const char *top_print_output_line(const struct terminal *terminal, enum style style,
                                  const char *line);
