/* Downloads debug files from the servers in DEBUGINFOD_URLS. */
#pragma once

#include <stdbool.h>

#include "base/progress.h"

/* Whether the user has named a server. If not, nothing touches the network. */
bool debuginfod_is_wanted(void);

/* The path of a build id's debug file in libdebuginfod's cache, which the caller frees, or NULL. */
char *debuginfod_fetch(const char *hex_id, const char *label, struct progress *progress);
