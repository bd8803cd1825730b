/* The system's clocks. */
#pragma once

#include <stdint.h>

#define SECOND_NS 1000000000

uint64_t monotonic_ns(void);
uint64_t unix_ns(void);
/* How long the machine has been suspended, which monotonic_ns leaves out. */
uint64_t asleep_ns(void);

/* CPU time: of all our threads, and of the descendants that have been waited for. */
uint64_t own_cpu_ns(void);
uint64_t children_cpu_ns(void);
