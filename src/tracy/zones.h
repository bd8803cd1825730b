/* Turns the calls on each stack into zones that nest, and whose times never go back.
 *
 * A call's begin is held back until the call is known to be wanted. Those of its callers then go
 * first, so the open zones of a stack are always its outermost calls. */
#pragma once

#include "tracy/lanes.h"
#include "tracy/locations.h"

/* Tracy loads a zone's children by recursion; a debug build overflows its stack at about 8,500. */
#define TRACY_MOST_DEPTH 5000

struct tracy_call {
    uint64_t start_ns, argument;
    uint32_t function;
    bool is_selected, is_inherited, has_argument;
};

struct tracy_stack {
    uint32_t number;
    uint32_t thread; /* the first to run on it since it was empty */
    bool is_own;     /* that thread started on it */
    uint64_t now_ns; /* of the event at hand; the caller sets it */
    /* From the bottom: frames whose start is lost, the calls, and those that are too deep. */
    uint64_t missing;
    VECTOR(struct tracy_call) calls;
    uint64_t too_deep;
    size_t shown;            /* how many calls have an open zone, */
    struct tracy_lane *lane; /* and where, if any has */
};

/* Start with the first group of members, and the rest zeroed. */
struct tracy_zones {
    struct tracy_wire *wire;
    struct tracy_lanes *lanes;
    struct tracy_locations *locations;
    struct tracy_left_out *left_out;
    uint64_t from_ns, to_ns, least_ns;

    KEYED(struct tracy_stack *) stacks; /* by number */
    size_t open_calls;
    uint64_t sent;
};

void tracy_zones_free(struct tracy_zones *zones);

struct tracy_stack *tracy_stack_numbered(struct tracy_zones *zones, uint32_t number);

static inline uint64_t tracy_stack_depth(const struct tracy_stack *stack)
{
    return stack->missing + stack->calls.count + stack->too_deep;
}

void tracy_enter(struct tracy_zones *zones, struct tracy_stack *stack, uint32_t function,
                 bool is_selected, bool is_inherited);
/* Text for the innermost call, if its zone has begun. */
void tracy_note_text(struct tracy_zones *zones, struct tracy_stack *stack, const char *text);
void tracy_note_argument(struct tracy_zones *zones, struct tracy_stack *stack, uint64_t value);
void tracy_leave(struct tracy_zones *zones, struct tracy_stack *stack, enum frame_end end);
void tracy_leave_all(struct tracy_zones *zones, struct tracy_stack *stack, enum frame_end end);

/* Sends the begins of the open calls that have lasted long enough by now. */
void tracy_show_lasting(struct tracy_zones *zones, struct tracy_stack *stack);

/* Makes the stack's lane that of the messages that follow. False if there is no room for one. */
bool tracy_choose_lane(struct tracy_zones *zones, const struct tracy_stack *stack);
