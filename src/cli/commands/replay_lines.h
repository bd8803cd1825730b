/* Prints the outline of a trace, for `fluoro replay`. */
#pragma once

#include "analysis/replay.h"
#include "cli/print/terminal.h"

must_check struct error *print_replay(struct trace *trace, const struct selection *selection,
                                      const struct replay_options *options,
                                      const struct terminal *terminal, struct progress *progress);
