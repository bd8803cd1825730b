#include "cli/print/message.h"

#include <string.h>

#include "cli/print/terminal.h"

static void print_message(const char *label, enum style style, const char *text)
{
    struct terminal terminal = terminal_of(stderr);
    /* Where both streams go to one place, the message must come after what it follows. */
    fflush(stdout);
    terminal_print(&terminal, style, label);
    fputc(' ', stderr);
    terminal_print(&terminal, STYLE_PLAIN, text);
    fputc('\n', stderr);
}

void print_error(struct error *error)
{
    print_message("fluoro:", STYLE_RED, error->message);
    char *rest = error->hint;
    while (rest && *rest)
        print_message(" ", STYLE_PLAIN, strsep(&rest, "\n"));
    error_free(error);
}

void print_warning(const char *format, ...)
{
    auto_free char *text = string_of_arguments(format);
    print_message("fluoro: warning:", STYLE_YELLOW, text);
}

int exit_status_of(struct error *error)
{
    if (!error)
        return EXIT_SUCCESS;
    print_error(error);
    return EXIT_FAILURE;
}
