/* The pages of the manual, in any markup. */
#pragma once

#include "cli/options/command.h"

/* Every text is plain, but for `code` between backquotes. */
struct markup {
    /* `command` is NULL for fluoro as a whole. */
    void (*begin_page)(FILE *out, const char *command, const char *summary, const char *synopsis);
    void (*heading)(FILE *out, const char *text);
    void (*paragraph)(FILE *out, const char *text);
    void (*code)(FILE *out, const char *lines);
    void (*definition)(FILE *out, const char *term, const char *text);
    /* `command` is NULL for fluoro as a whole. May itself be NULL. */
    void (*refer_to)(FILE *out, const char *command, bool is_last);
};

extern const struct markup man_markup, markdown_markup;

void write_overview_page(FILE *out, const struct markup *markup);
void write_command_page(FILE *out, const struct markup *markup, const struct command *command);
