/* A tail call is a call: the caller stays open until its callee returns.
 *
 * A return that has no probe looks the same from outside, until the next event at that stack
 * pointer. So a tail call's mark says where it goes, and that event must be of the function there.
 * If it is not, the caller's end is inferred, at the last moment that was surely inside it. */
#pragma once

#include "record/drain/nesting.h"

/* A frame's `heads_for` is 0, this, or one more than the low bits of the target. */
#define HEADS_ANYWHERE UINT16_MAX

/* A direct jump may skip a landing mark. */
#define MOST_SKIPPED_BYTES 4

static inline uint16_t tail_call_heading(const struct raw_event *mark)
{
    return event_detail(mark) % TAIL_TARGET_MODULUS + 1;
}

/* `entry` is as `entries` in struct nesting. */
static inline bool tail_call_reaches(uint16_t heading, uint16_t entry)
{
    return entry && (unsigned)(heading - entry) % TAIL_TARGET_MODULUS <= MOST_SKIPPED_BYTES;
}

/* Takes a MARK_TAIL_CALL. False unless it is of the innermost frame: then it counts as an exit. */
bool tail_calls_take_mark(struct nested_thread *thread, const struct raw_event *event,
                          uint64_t tick);

/* Whether an event of function `number` can be what the frame's tail call led to. */
bool tail_calls_lead_to(struct nesting *nesting, const struct stack_frame *frame, uint32_t number);

/* Opens the frame of the callee that the innermost frame heads for. */
void tail_calls_enter(struct nesting *nesting, struct nested_thread *thread, uint32_t symbol,
                      uint64_t tick);
