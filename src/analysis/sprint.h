/* The hot loop of a walk. It takes plain calls and returns that are all selected, and stops at the
 * first event that needs anything more, which walk.c then takes.
 *
 * It is in a header so that a visitor can have it compiled around its own `enter` and `leave`,
 * which spares two calls through pointers for each call: see `sprint` in struct visitor. */
#pragma once

#include "analysis/walk.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

struct sprint {
    const uint16_t *symbols;
    const uint8_t *deltas;
    size_t at, count;
    struct frame *top;     /* the innermost frame, */
    struct frame *floor;   /* the one that it must not end, */
    struct frame *ceiling; /* and the last that there is room for */
    uint32_t function_count;
    const uint8_t *function_reads;
    uint64_t idle;  /* of the ticks up to the track's `now`, those that do not count */
    uint64_t reads; /* of the clock, on this stack so far */
};

/* While a frame is open, `ticks` and `reads_within` hold its stack's counters at its start. */
static ALWAYS_INLINE void frame_start(struct frame *frame, uint64_t ticks, uint64_t reads)
{
    frame->ticks = ticks;
    frame->reads_within = reads;
    frame->child_ticks = frame->children = 0;
}

static ALWAYS_INLINE void frame_finish(struct frame *frame, enum frame_end end, uint64_t ticks,
                                       uint64_t reads)
{
    frame->end = end;
    frame->ticks = ticks - frame->ticks;
    frame->reads_within = reads - frame->reads_within;
    frame[-1].child_ticks += frame->ticks;
    frame[-1].children += frame->reads > 0;
}

static ALWAYS_INLINE void sprint_with(struct sprint *sprint, struct track *track,
                                      struct visitor *visitor, __typeof__(visitor->enter) enter,
                                      __typeof__(visitor->leave) leave)
{
    /* Copies, so that they can stay in registers. */
    struct sprint s = *sprint;
    uint64_t ticks = track->now - s.idle;
    for (; s.at < s.count && likely(s.deltas[s.at] != DELTA_LONG); s.at++) {
        uint32_t symbol = s.symbols[s.at];
        if (symbol == EVENT_RETURN) {
            if (unlikely(s.top == s.floor))
                break;
            ticks += s.deltas[s.at];
            track->now = ticks + s.idle;
            frame_finish(s.top, END_RETURNED, ticks, s.reads);
            leave(visitor, track, s.top--);
        } else {
            /* A symbol below EVENT_ENTER wraps around, and fails this test too. */
            uint32_t function = symbol - EVENT_ENTER;
            if (unlikely(function >= s.function_count || s.top == s.ceiling))
                break;
            ticks += s.deltas[s.at];
            track->now = ticks + s.idle;
            s.top++;
            s.top->function = function;
            s.top->is_call = true;
            s.reads += s.top->reads = s.function_reads[function];
            frame_start(s.top, ticks, s.reads);
            enter(visitor, track, s.top);
        }
    }
    sprint->at = s.at;
    sprint->top = s.top;
    sprint->reads = s.reads;
}
