#pragma once

#include <stdint.h>

/* NULL for a number that the kernel's headers didn't have when we were built. */
const char *system_call_name(uint64_t number);
