/* A hint to the processor's caches. */
#pragma once

#define CACHE_LINE_BYTES 64

/* Starts to take a line away from every other core, as a write would. */
static inline void prefetch_exclusive(const void *address)
{
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
}
