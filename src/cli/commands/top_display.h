/* Starts the monitor of `fluoro top`, and shows what it sends until either ends. */
#pragma once

#include "cli/commands/top_table.h"
#include "top/monitor.h"

struct top_options {
    struct monitor_options monitor;
    struct top_view view;
    uint64_t count; /* of the intervals to show, or 0 for any number */
    uint64_t rows;  /* in a plain table */
    bool is_plain;
};

/* Gives the status to exit with, in each of the two processes. */
int top_display(struct top_options *options);
