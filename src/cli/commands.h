/* The subcommands, each defined in the file of its name. */
#pragma once

#include "cli/command.h"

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
