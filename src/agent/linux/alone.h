/* For when the program needs our patches out, and no recorder can take them out: it is dead or
 * stands still, or a debugger has the process. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

/* Drops the patched pages, so that the files' own come back, and ends the process's recording. If
 * some code has no file behind it, this does nothing and returns false. */
bool leave_alone(void);

#pragma GCC visibility pop
