/* What a generated program, in C or C++, needs in order to count its own calls and to escape. */
#pragma once

#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>

enum {
    MOST_FUNCTIONS = 256,
    CALLS_A_ROUND = 300,
    DEPTH = 12,
    LOG_SIZE = 1 << 20,
};

/* Not `noipa`, so that callers still rely on the registers that a callee leaves alone. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noinline, noclone))
#endif

/* Hides a value from the compiler. After a call, it keeps that from being a tail call. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

typedef unsigned function(unsigned x, unsigned depth, double y);

extern char __executable_start[];
static struct arrival {
    unsigned id, return_address, handover, line;
} arrivals[LOG_SIZE];
static unsigned arrived, round_end, sink;
/* A tiny function has no room to count, so its callers do. */
static unsigned departures[MOST_FUNCTIONS];

/* Who is being called, which may be a tiny function that hands on. For a call in tail position,
 * also one more than the caller's arrival. */
static unsigned handover, calling_line;
#define CALLING(id, tail_caller) (calling_line = __LINE__, handover = (tail_caller) << 8 | (id))

#define ARRIVE(id)                                                                                 \
    unsigned self = ++arrived;                                                                     \
    struct arrival arrival = {                                                                     \
        id, (unsigned)((char *)__builtin_return_address(0) - __executable_start), handover,        \
        calling_line};                                                                             \
    arrivals[self - 1] = arrival
#define MAY_CALL (depth && arrived < round_end)

#ifdef __cplusplus
#define ESCAPE() throw sink
#define TRY try {
#define CATCH                                                                                      \
    }                                                                                              \
    catch (unsigned)                                                                               \
    {
#define END_TRY }
#else
static jmp_buf *catcher;
#define ESCAPE() longjmp(*catcher, 1)
#define TRY                                                                                        \
    {                                                                                              \
        jmp_buf here, *outer = catcher;                                                            \
        if (!setjmp(here)) {                                                                       \
            catcher = &here;
#define CATCH                                                                                      \
    catcher = outer;                                                                               \
    }                                                                                              \
    else                                                                                           \
    {                                                                                              \
        catcher = outer;
#define END_TRY                                                                                    \
    }                                                                                              \
    }
#endif

static void print_counts(unsigned functions)
{
    printf("result %u\n", sink);
    for (unsigned id = 0; id < functions; id++)
        printf("departures %u %u\n", id, departures[id]);
    for (unsigned i = 0; i < arrived; i++)
        printf("arrival %u %u %u %u\n", arrivals[i].id, arrivals[i].return_address,
               arrivals[i].handover, arrivals[i].line);
}
