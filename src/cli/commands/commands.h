/* The subcommands, each defined in the file of its name. */
#pragma once

#include "cli/options/command.h"

extern const struct command annotate_command;
extern const struct command diff_command;
extern const struct command export_command;
extern const struct command info_command;
extern const struct command replay_command;
extern const struct command report_command;
extern const struct command list_command;
extern const struct command record_command;
extern const struct command top_command;
extern const struct command wasm_command;
extern const struct command view_command;
extern const struct command help_command; /* in manual/ */

/* In the order of --help. Ends with NULL. */
extern const struct command *const commands[];

/* The error suggests what may have been meant. */
must_check struct error *find_command(const char *name, const struct command **command);
