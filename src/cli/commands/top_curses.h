/* The whole terminal, through ncurses, which is loaded only here so that no other command waits for
 * it. */
#pragma once

#include "base/error.h"
#include "cli/print/terminal.h"

/* Keys that are no byte. */
enum {
    PRESS_NONE = -1,
    PRESS_UP = 256,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACKSPACE,
    PRESS_OTHER,
};

struct curses;

/* Checks that it can be done, and leaves the terminal as it is. */
must_check struct error *curses_load(struct curses **out);

/* Takes the terminal, unless it has. The caller has blocked the signals that end, stop or resize.
 */
void curses_enter(struct curses *curses);
/* Gives it back as it was, until the next painting. */
void curses_leave(struct curses *curses);
/* Leaves and frees. Accepts NULL. */
void curses_close(struct curses *curses);

/* Follows the terminal's size, and gives it. */
void curses_measure(struct curses *curses, size_t *width, size_t *height);

/* Shows lines that were printed for a terminal with colour, and cuts those that are too long. Line
 * `bar` is in reverse video. */
void curses_paint(struct curses *curses, const char *text, size_t bar);
/* The next painting starts from nothing. */
void curses_forget(struct curses *curses);

/* Never waits. */
int curses_next_key(struct curses *curses);
