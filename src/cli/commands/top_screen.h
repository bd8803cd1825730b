/* The screen of `fluoro top`: what is on it, and what the keys do. */
#pragma once

#include "cli/commands/top_curses.h"
#include "cli/commands/top_table.h"

enum {
    TOP_SEARCH_BYTES = 128
};

struct top_screen {
    struct curses *curses;
    struct top_view view;
    const char *message; /* in place of the keys, or NULL */
    char search[TOP_SEARCH_BYTES];
    bool is_typing, is_frozen, shows_output, can_sort_off_cpu;
    size_t first_row, page_rows;
};

void top_screen_draw(struct top_screen *screen, const struct snapshot *snapshot);

/* Takes the keys that were pressed. Returns whether one asks to quit. */
bool top_screen_read_keys(struct top_screen *screen);
