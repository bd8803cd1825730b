/* A server that outlives its program must not keep the program's next run from listening, so that
 * run can ask it for the address. In a port whose tracy_handover_open gives -1, nobody asks. */
#pragma once

#include "tracy/network.h"

/* A descriptor that can be read when somebody asks, or -1. It leaves nothing behind. */
int tracy_handover_open(const struct tracy_address *address);
/* The connection of one who wants the address, or -1. Close it after the listener. */
int tracy_handover_asker(int fd);

/* Returns when the other has let go, or won't. */
void tracy_handover_ask(const struct tracy_address *address);
