/* Files under /proc, for this folder only. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "target/linux/proc_text.h"

/* The paths point into the returned text, which the caller frees. */
char *proc_mappings(int tid, mapping_list *mappings);

/* Opens /proc/TID/NAME, closed on exec. */
int proc_open(int tid, const char *name, int flags);

/* A whole file with a NUL after it, for the caller to free; or NULL. `size` may be NULL. */
char *read_small_file(const char *path, size_t *size);
char *proc_read(int tid, const char *name, size_t *size);

/* Zeroed if there is none. */
struct mapping proc_mapping_named(int tid, const char *name);

/* What waitid gives for a watched thread's exec. */
#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)

/* The very end of the vDSO is kept for code: that of resumption.h, and then that through which we
 * inject system calls. */
#define VDSO_REMAINDER_ROOM 96
#define VDSO_GADGET_ROOM 48
#define VDSO_ROOM (VDSO_REMAINDER_ROOM + VDSO_GADGET_ROOM)

/* Those that wait for any thread of its process, as bits from signal 1 up. */
uint64_t proc_pending_signals(int tid);

/* A mask in /proc/TID/status, or 0. */
uint64_t proc_status_bits(int tid, const char *field);

#define SHARED_MEMORY_NAME "fluoro"

/* A number in /proc/TID/status, or -1. */
long proc_status_number(int tid, const char *field);
