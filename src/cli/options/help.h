/* The text of --help, made from the descriptions of the commands. */
#pragma once

#include "cli/options/command.h"

/* --help itself, which every command takes. */
extern const struct command_option help_option;

/* `commands` ends with NULL. */
void help_print_overview(FILE *out, const struct command *overview,
                         const struct command *const *commands);
void help_print_command(FILE *out, const struct command *command);

/* "-o, --output FILE", and what is said of it. The caller frees them. */
char *help_option_label(const struct command_option *option);
char *help_option_text(const struct command_option *option);

/* "a, b or c", which the caller frees. */
char *help_list_choices(const char *const *choices);
