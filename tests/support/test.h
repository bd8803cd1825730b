/* cmocka with the headers that it needs, and seeded randomness. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

static inline void tell_of_skip(const char *test, const char *reason)
{
    const char *path = getenv("SKIPPED_CASES");
    FILE *cases = path ? fopen(path, "a") : NULL;
    fprintf(cases ? cases : stderr, "%s: %s\n", test, reason);
    if (cases)
        fclose(cases);
}

/* cmocka's own skip() gives no reason, and CTest would take it for a pass. See `verdict`. */
#undef skip
#define skip_because(reason) (tell_of_skip(__func__, reason), _skip(__FILE__, __LINE__))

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
