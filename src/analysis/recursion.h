/* Tells the outermost frame of a function on its stack from the recursive ones within it.
 *
 * That takes a count of open frames for each function and stack. A function keeps the count for the
 * stack that last used it at hand, and parks the others in a map that all functions share. A switch
 * of stacks thus costs nothing, however deep they are. */
#pragma once

#include "analysis/walk.h"
#include "base/map.h"

/* One for each function. Zeroed memory has no frames. */
struct open_frames {
    uint32_t stack, count;
};

/* For the two below. */
void recursion_change_stack(struct map *parked, struct open_frames *open, uint32_t function,
                            uint32_t stack);

static inline void recursion_enter(struct map *parked, struct open_frames *open,
                                   const struct track *track, const struct frame *frame)
{
    if (unlikely(open->stack != track->stack))
        recursion_change_stack(parked, open, frame->function, track->stack);
    open->count++;
}

/* Returns whether the frame was the outermost. */
static inline bool recursion_leave(struct map *parked, struct open_frames *open,
                                   const struct track *track, const struct frame *frame)
{
    if (unlikely(open->stack != track->stack))
        recursion_change_stack(parked, open, frame->function, track->stack);
    return --open->count == 0;
}
