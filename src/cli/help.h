/* The text of --help, made from the descriptions of the commands. */
#pragma once

#include "cli/command.h"

void help_print_overview(FILE *out, const struct command *const *commands, size_t count);
void help_print_command(FILE *out, const struct command *command);

/* "a, b or c", which the caller frees. */
char *help_list_choices(const char *const *choices);
