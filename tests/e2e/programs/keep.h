/* Keeps calls as they are written, with either compiler and at any level of optimisation. */
#pragma once

#if __has_attribute(noclone)
#define KEEP __attribute__((noinline, noclone))
#else
#define KEEP __attribute__((noinline))
#endif

/* Work that cannot be removed. After a call, it keeps that from being a tail call. */
#define WORK() __asm__ volatile("nop" ::: "memory")
