/* The system's clocks. */
#pragma once

#include <stdint.h>

#define SECOND_NS 1000000000

uint64_t monotonic_ns(void);
uint64_t unix_ns(void);
/* How long the machine has been suspended, which monotonic_ns leaves out. */
uint64_t asleep_ns(void);
