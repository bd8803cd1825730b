/* What the running kernel tells of itself. Each error's hint names what would allow it. A port may
 * fail in each, and kernel samples then have no names or no code. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The text for source/kernel/symbols.h, for the caller to free; or NULL. It takes Linux some 70 ms.
 */
char *kernel_symbols_text(void);
/* Why that text is missing, or gives no addresses. */
struct error *kernel_symbols_obstacle(void) __attribute__((returns_nonnull));
/* Changes with each boot, each module that comes or goes, and what we may see of the symbols. */
uint64_t kernel_symbols_version(void);

/* Opens the kernel's memory, for source/kernel/kcore.h. */
must_check struct error *kernel_memory_open(int *fd);
