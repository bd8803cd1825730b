/* What the running kernel tells of itself. Each error's hint names what would allow it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* For a name such as "raw_syscalls/sys_enter". */
must_check struct error *kernel_tracepoint(const char *name, uint64_t *id);

/* The text of /proc/kallsyms, for the caller to free; or NULL. It takes the kernel some 70 ms. */
char *kernel_symbols_text(void);
/* Why that text is missing, or gives no addresses. */
struct error *kernel_symbols_obstacle(void) __attribute__((returns_nonnull));
/* Changes with each boot, each module that comes or goes, and what we may see of the symbols. */
uint64_t kernel_symbols_version(void);

/* Opens the kernel's memory, as an ELF core file. */
must_check struct error *kernel_memory_open(int *fd);

/* The value of a sysctl such as "kernel/kptr_restrict", or `otherwise`. */
long kernel_setting(const char *name, long otherwise);
