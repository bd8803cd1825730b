/* The system's clocks. */
#pragma once

#include <stdint.h>

#define SECOND_NS 1000000000

uint64_t monotonic_ns(void);
uint64_t unix_ns(void);
