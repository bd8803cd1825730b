/* Downloads debug files from the servers in DEBUGINFOD_URLS. */
#pragma once

#include "base/progress.h"
#include "names/elf_file.h"

/* Whether the user has named a server. If not, nothing touches the network. */
bool debuginfod_is_wanted(void);

/* The path of the debug file in libdebuginfod's cache, which the caller frees, or NULL. */
char *debuginfod_fetch(struct build_id id, const char *label, struct progress *progress);
