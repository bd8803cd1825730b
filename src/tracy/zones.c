#include "tracy/zones.h"

/* On all stacks together, which comes to 200 MB. A few bytes of a file can open any number. */
#define MOST_OPEN_CALLS (1U << 23)

struct tracy_stack *tracy_stack_numbered(struct tracy_zones *zones, uint32_t number)
{
    struct tracy_stack *stack = *keyed_item(&zones->stacks, number, allocate(1, sizeof *stack));
    stack->number = number;
    return stack;
}

static struct tracy_lane *home_lane(struct tracy_zones *zones, const struct tracy_stack *stack)
{
    return stack->is_own ? tracy_lane_of_thread(zones->lanes, stack->thread)
                         : tracy_lane_of_coroutine(zones->lanes, stack->number, stack->thread);
}

/* A stack's number may go on to a coroutine of another thread that ran earlier. */
static struct tracy_lane *lane_free_from(struct tracy_zones *zones, const struct tracy_stack *stack,
                                         uint64_t ns)
{
    struct tracy_lane *home = home_lane(zones, stack);
    return home && home->free_ns <= ns ? home : tracy_lane_borrow(zones->lanes, stack->thread, ns);
}

bool tracy_choose_lane(struct tracy_zones *zones, const struct tracy_stack *stack)
{
    struct tracy_lane *lane = stack->shown ? stack->lane : lane_free_from(zones, stack, UINT64_MAX);
    if (!lane)
        return false;
    tracy_send_thread(zones->wire, lane->tid);
    if (!stack->shown)
        tracy_lane_give_back(zones->lanes, lane);
    return true;
}

static uint64_t shown_start(const struct tracy_zones *zones, const struct tracy_call *call)
{
    return MAX(call->start_ns, zones->from_ns);
}

static bool is_wanted(const struct tracy_zones *zones, const struct tracy_call *call, uint64_t ns)
{
    return call->is_selected && ns >= zones->from_ns && call->start_ns < zones->to_ns &&
           MIN(ns, zones->to_ns) - shown_start(zones, call) >= zones->least_ns;
}

/* Opens zones for the outermost `count` calls, unless there is no lane for them. */
static void show(struct tracy_zones *zones, struct tracy_stack *stack, size_t count)
{
    if (!stack->shown)
        stack->lane = lane_free_from(zones, stack, shown_start(zones, stack->calls.items));
    struct tracy_lane *lane = stack->lane;
    if (!lane)
        return;
    tracy_send_thread(zones->wire, lane->tid);
    for (; stack->shown < count; stack->shown++) {
        struct tracy_call *call = &stack->calls.items[stack->shown];
        lane->zone_ns = MAX(lane->zone_ns, shown_start(zones, call));
        if (unlikely(call->is_inherited))
            tracy_begin_inherited_zone(zones->locations, call->function, lane->zone_ns);
        else
            tracy_begin_zone(zones->locations, call->function, lane->zone_ns);
        if (unlikely(call->start_ns < zones->from_ns))
            tracy_send_zone_text(zones->wire, ITEM_ZONE_TEXT, "start: earlier");
        if (unlikely(call->has_argument))
            tracy_send_zone_value(zones->wire, call->argument);
        call->start_ns = lane->zone_ns;
        zones->sent++;
    }
}

void tracy_enter(struct tracy_zones *zones, struct tracy_stack *stack, uint32_t function,
                 bool is_selected, bool is_inherited)
{
    struct tracy_call call = {.start_ns = stack->now_ns,
                              .function = function,
                              .is_selected = is_selected,
                              .is_inherited = is_inherited};
    if (unlikely(stack->too_deep || stack->calls.count == TRACY_MOST_DEPTH ||
                 zones->open_calls == MOST_OPEN_CALLS)) {
        stack->too_deep++;
        zones->left_out->deep_calls +=
            is_selected && stack->now_ns >= zones->from_ns && stack->now_ns < zones->to_ns;
        return;
    }
    vector_push(&stack->calls, call);
    zones->open_calls++;
    if (is_wanted(zones, &call, stack->now_ns))
        show(zones, stack, stack->calls.count);
}

void tracy_note_argument(struct tracy_zones *zones, struct tracy_stack *stack, uint64_t value)
{
    if (stack->too_deep || !stack->calls.count)
        return;
    if (stack->shown == stack->calls.count) {
        tracy_send_thread(zones->wire, stack->lane->tid);
        tracy_send_zone_value(zones->wire, value);
    } else {
        vector_last(&stack->calls)->argument = value;
        vector_last(&stack->calls)->has_argument = true;
    }
}

void tracy_note_text(struct tracy_zones *zones, struct tracy_stack *stack, const char *text)
{
    if (stack->too_deep || !stack->shown || stack->shown != stack->calls.count)
        return;
    tracy_send_thread(zones->wire, stack->lane->tid);
    tracy_send_zone_text(zones->wire, ITEM_ZONE_TEXT, text);
}

static void end_zone(struct tracy_zones *zones, struct tracy_stack *stack, enum frame_end end)
{
    struct tracy_lane *lane = stack->lane;
    uint64_t ns = MIN(stack->now_ns, zones->to_ns);
    tracy_send_thread(zones->wire, lane->tid);
    if (unlikely(stack->now_ns > zones->to_ns))
        end = END_OUTSIDE;
    if (unlikely(end != END_RETURNED)) {
        auto_free char *text = string_format("end: %s", frame_end_name(end));
        tracy_send_zone_text(zones->wire, ITEM_ZONE_TEXT, text);
    }
    /* The viewer's statistics leave out a zone of no length, so it gets a nanosecond. */
    lane->zone_ns = MAX(MAX(lane->zone_ns, ns), vector_last(&stack->calls)->start_ns + 1);
    tracy_send_zone_end(zones->wire, lane->zone_ns);
    if (--stack->shown)
        return;
    lane->free_ns = ns;
    tracy_lane_give_back(zones->lanes, lane);
}

void tracy_leave(struct tracy_zones *zones, struct tracy_stack *stack, enum frame_end end)
{
    size_t count = stack->calls.count;
    if (unlikely(stack->too_deep)) {
        stack->too_deep--;
        return;
    }
    if (unlikely(!count)) {
        stack->missing -= stack->missing > 0;
        return;
    }
    if (stack->shown < count && is_wanted(zones, vector_last(&stack->calls), stack->now_ns)) {
        show(zones, stack, count);
        zones->left_out->crowded_calls += !stack->shown;
    }
    if (stack->shown == count)
        end_zone(zones, stack, end);
    stack->calls.count--;
    zones->open_calls--;
}

void tracy_leave_all(struct tracy_zones *zones, struct tracy_stack *stack, enum frame_end end)
{
    stack->missing = stack->too_deep = 0;
    while (stack->calls.count)
        tracy_leave(zones, stack, end);
}

void tracy_show_lasting(struct tracy_zones *zones, struct tracy_stack *stack)
{
    size_t count = stack->shown;
    while (count < stack->calls.count &&
           is_wanted(zones, &stack->calls.items[count], stack->now_ns))
        count++;
    if (count > stack->shown)
        show(zones, stack, count);
}

void tracy_zones_free(struct tracy_zones *zones)
{
    vector_each (stack, &zones->stacks) {
        vector_free(&(*stack)->calls);
        free(*stack);
    }
    keyed_free(&zones->stacks);
}
