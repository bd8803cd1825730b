#include "cli/print/terminal.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/print/shorten.h"

/* For a terminal that does not tell, such as a serial line. */
enum {
    USUAL_WIDTH = 80
};

bool terminal_is_capable(FILE *stream)
{
    const char *type = getenv("TERM");
    return isatty(fileno(stream)) && !(type && strcmp(type, "dumb") == 0);
}

bool is_regular_file(FILE *stream)
{
    struct stat status;
    return fstat(fileno(stream), &status) == 0 && S_ISREG(status.st_mode);
}

bool is_in_background(FILE *stream)
{
    pid_t foreground = tcgetpgrp(fileno(stream));
    return foreground > 0 && foreground != getpgrp();
}

static size_t width_of(FILE *stream)
{
    if (!isatty(fileno(stream)))
        return WIDTH_UNLIMITED;
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col)
        return size.ws_col;
    const char *columns = getenv("COLUMNS");
    long width = columns ? strtol(columns, NULL, 10) : 0;
    return width > 0 ? width : USUAL_WIDTH;
}

struct terminal terminal_of(FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR");
    return (struct terminal){
        .stream = stream,
        .width = width_of(stream),
        .colour = terminal_is_capable(stream) && !(no_colour && *no_colour),
    };
}

const char *style_on(const struct terminal *terminal, enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "",        [STYLE_BOLD] = "\033[1m",    [STYLE_DIM] = "\033[2m",
        [STYLE_RED] = "\033[31m",  [STYLE_YELLOW] = "\033[33m", [STYLE_GREEN] = "\033[32m",
        [STYLE_CYAN] = "\033[36m",
    };
    return terminal->colour ? sequences[style] : "";
}

const char *style_off(const struct terminal *terminal, enum style style)
{
    return terminal->colour && style != STYLE_PLAIN ? "\033[0m" : "";
}

void terminal_print(const struct terminal *terminal, enum style style, const char *text)
{
    auto_free char *printable = text_printable(text);
    fprintf(terminal->stream, "%s%s%s", style_on(terminal, style), printable,
            style_off(terminal, style));
}

/* The bytes of `text` that go on a line of `width` columns. A longer word is not broken. */
static size_t line_bytes(const char *text, size_t width)
{
    size_t whole = strcspn(text, "\n");
    size_t fitting = text_fitting_bytes(text, width);
    if (whole <= fitting)
        return whole;
    const char *space = memrchr(text, ' ', fitting + 1);
    return space ? (size_t)(space - text) : strcspn(text, " \n");
}

/* Each line is styled by itself, since a pager may show it without the one before. */
static void print_lines(const struct terminal *terminal, enum style style, const char *text,
                        size_t indent)
{
    size_t room = terminal->width > indent ? terminal->width - indent : 1;
    for (;;) {
        size_t size = line_bytes(text, room);
        fprintf(terminal->stream, "%s%.*s%s\n", style_on(terminal, style), (int)size, text,
                style_off(terminal, style));
        if (!text[size] || !text[size + 1])
            return;
        text += size + 1;
        fprintf(terminal->stream, "%*s", (int)indent, "");
    }
}

void terminal_print_line(const struct terminal *terminal, enum style style, const char *text)
{
    auto_free char *printable = text_printable(text);
    print_lines(terminal, style, printable, 0);
}

void terminal_say(const struct terminal *terminal, enum style style, const char *format, ...)
{
    auto_free char *text = string_of_arguments(format);
    terminal_print_line(terminal, style, text);
}

void terminal_say_briefly(const struct terminal *terminal, enum style style, const char *format,
                          ...)
{
    auto_free char *text = string_of_arguments(format);
    auto_free char *printable = text_printable(text);
    auto_free char *line = shorten_end(printable, terminal->width);
    print_lines(terminal, style, line, 0);
}

void print_wrapped(FILE *out, const char *text, size_t indent, size_t width)
{
    print_lines(&(struct terminal){.stream = out, .width = width}, STYLE_PLAIN, text, indent);
}
