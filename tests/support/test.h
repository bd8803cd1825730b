/* cmocka with the headers that it needs, and seeded randomness. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

static inline void assert_succeeds(const struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

/* A linear congruential generator with Knuth's constants, whose high bits are good enough. */
static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 32) * limit >> 32;
}
