/* Files under /proc, for this folder only. */
#pragma once

#include <stddef.h>

/* Opens /proc/TID/NAME, closed on exec. */
int proc_open(int tid, const char *name, int flags);

/* A whole file with a NUL after it, for the caller to free; or NULL. `size` may be NULL. */
char *read_small_file(const char *path, size_t *size);
char *proc_read(int tid, const char *name, size_t *size);

/* A number in /proc/TID/status, or -1. */
long proc_status_number(int tid, const char *field);
