/* Keeps calls as they are written, with either compiler and at any level of optimisation. */
#pragma once

#define KEEP __attribute__((noinline))

/* Work that cannot be removed. After a call, it keeps that from being a tail call. */
#define WORK() __asm__ volatile("nop" ::: "memory")
