/* What the files of this folder share. */
#pragma once

#include <stdbool.h>

/* Gives a socket to a new host, which is no child of ours. */
int host_launch(int *socket);

/* Whether the register by which probes find their thread is in use. A port to another processor
 * supplies it. */
bool thread_register_is_set(void);
