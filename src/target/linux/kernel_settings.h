/* What perf.c must know of the running kernel. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* For a name such as "raw_syscalls/sys_enter". The error's hint names what would allow it. */
must_check struct error *kernel_tracepoint(const char *name, uint64_t *id);

/* The value of a sysctl such as "kernel/kptr_restrict", or `otherwise`. */
long kernel_setting(const char *name, long otherwise);
