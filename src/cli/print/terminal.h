/* What a stream can show: its width and its colours. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_YELLOW,
    STYLE_GREEN,
    STYLE_CYAN,
};

/* The width of a file or a pipe: nothing is cut short for them. */
#define WIDTH_UNLIMITED SIZE_MAX

struct terminal {
    FILE *stream;
    size_t width;
    bool colour; /* only on a terminal, and without NO_COLOR */
};

struct terminal terminal_of(FILE *stream);

/* Whether the stream is a terminal that understands escape sequences. */
bool terminal_is_capable(FILE *stream);

bool is_regular_file(FILE *stream);

/* Whether the stream is a terminal on which another job is in the foreground. */
bool is_in_background(FILE *stream);

/* What to print before and after text of this style; "" without colour. */
const char *style_on(const struct terminal *terminal, enum style style);
const char *style_off(const struct terminal *terminal, enum style style);

/* Prints any text safely: control characters, newlines too, are spelled out. */
void terminal_print(const struct terminal *terminal, enum style style, const char *text);

/* Prints any text safely as a line of its own, wrapped at spaces to the terminal's width. */
void terminal_print_line(const struct terminal *terminal, enum style style, const char *text);

/* The same for formatted text. */
void terminal_say(const struct terminal *terminal, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, but cut short where it would wrap. */
void terminal_say_briefly(const struct terminal *terminal, enum style style, const char *format,
                          ...) __attribute__((format(printf, 3, 4)));

/* Prints trusted text and a newline, wrapped at spaces. The first line goes on from column
 * `indent`, and the others are indented to it. */
void print_wrapped(FILE *out, const char *text, size_t indent, size_t width);
