/* The system calls that the planner must probe. A port lists those that its agent handles. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool syscall_is_watched(int64_t number);

/* Unwinders that find no table for this call recognise it by its bytes. */
bool syscall_returns_from_signal(int64_t number);
