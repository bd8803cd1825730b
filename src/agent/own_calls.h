/* How the recorder tells the agent's own system calls from the program's, when the kernel reports
 * both: a register that no system call reads then holds a tag. */
#pragma once

#include <stdint.h>

/* The mark depends on the call, as a signal handler starts with the register as it was. */
static inline uint64_t own_call_tag(uint64_t number)
{
    return 0x666c756f726f0000 + number; /* "fluoro" */
}
