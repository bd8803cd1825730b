/* The main loop of a launch or an attach: serves the traced processes, and hears of their ends. */
#pragma once

#include "record/lifecycle/native.h"

/* Returns when they have ended, or the user or the deadline ends it. */
must_check struct error *serve_processes(struct native *native);

/* A filter that hasn't matched is an error once no more code can come. The older trace is replaced
 * when all have matched, or when the program gets to run with something traced. */
must_check struct error *settle_filter(struct native *native, bool is_final);
