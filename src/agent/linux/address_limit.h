/* Our memory must not count against the program's limit on address space. So the kernel is given a
 * higher limit, and the program is shown its own. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

/* For getrlimit, setrlimit and prlimit64. */
void on_limit(struct syscall_frame *frame);

/* For an mmap, made or not. If our memory is what fails it, it is made again with more room. */
void map_within_limit(struct syscall_frame *frame);

/* Before an exec of a program that will have none of our memory. */
void restore_address_limit(void);

#pragma GCC visibility pop
