/* The names of system calls, by the numbers in source/kernel/records.h. A port supplies its own. */
#pragma once

#include <stdint.h>

/* NULL for a number that the kernel's headers didn't have when we were built. */
const char *system_call_name(uint64_t number);
