/* A sprint for visitors that only add calls up. Most calls are tiny, and so have the same function,
 * caller and length as many others: it counts those, and hands them on together. */
#pragma once

#include "analysis/recursion.h"
#include "analysis/sprint.h"

/* They all returned. Their frames were never shown, and their caller's `child_ticks` and `children`
 * leave them out. */
struct alike_calls {
    uint32_t function, caller; /* the caller may be NO_FUNCTION */
    uint64_t count;
    uint64_t ticks, reads_within; /* of each */
    bool is_outermost;            /* see analysis/recursion.h */
};

struct alike;

struct alike *alike_open(void (*add)(void *context, const struct alike_calls *calls),
                         void *context);

/* Takes events as sprint_with does, but stops too at the end of a frame that it didn't open, and at
 * a function that last ran on another stack. It counts the frames that it leaves open in `open`,
 * which is by function, and shows them to nobody. */
void alike_sprint(struct alike *alike, struct sprint *sprint, struct track *track,
                  struct open_frames *open);

/* Hands on what it still holds. */
void alike_close(struct alike *alike);
