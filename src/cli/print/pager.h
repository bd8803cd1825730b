/* Sends long output through the user's pager: $FLUORO_PAGER, $PAGER or less. */
#pragma once

#include <sys/types.h>

#include "cli/print/terminal.h"

struct pager {
    struct terminal terminal; /* where to print, with the width and colours of stdout */
    pid_t child;              /* 0 where output goes straight to stdout */
};

/* Starts a pager only if stdout is a terminal. Once the user quits it, writes fail: `ferror`. */
struct pager pager_open(bool is_wanted);

/* Waits until the user has left the pager. */
void pager_close(struct pager *pager);
