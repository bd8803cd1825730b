#include "record/drain/switching.h"

#define RETURN_ADDRESS_BYTES 8
/* A handler that makes the thread call something moves its stack pointer by less than this. */
#define INJECTED_CALL_MOST_BYTES 4096
/* Bounds on what is kept of unwound frames. */
#define GHOST_MOST_FRAMES 256
#define GHOST_MOST_PAGES 64

static struct arrival arrival_of(struct strand *strand, const struct raw_event *event)
{
    strand->seen.stack_pointer = event->stack;
    bool by_return =
        event_is_mark(event, MARK_SWAP_RETURN) || event_is_mark(event, MARK_UNWIND_RETURN);
    bool swaps =
        !event_is_mark(event, MARK_UNWIND_RETURN) && !event_is_mark(event, MARK_UNWIND_JUMP);
    return (struct arrival){event->stack + (by_return ? RETURN_ADDRESS_BYTES : 0), swaps,
                            by_return || swaps, &strand->seen};
}

static bool returns_from_top(const struct stack *stack, struct arrival arrival)
{
    return arrival.returns && vector_last(&stack->frames)->stack_pointer + RETURN_ADDRESS_BYTES ==
                                  arrival.stack_pointer;
}

static void unwind(struct nesting *nesting, struct strand *strand, struct arrival arrival,
                   size_t kept, uint64_t step)
{
    if (kept < strand->stack->frames.count)
        strand_pop_to(nesting, strand, kept + 1, EVENT_UNWOUND, step);
    strand_pop_to(nesting, strand, kept,
                  returns_from_top(strand->stack, arrival) ? EVENT_RETURN : EVENT_UNWOUND, step);
}

void switching_take_leave(struct strand *strand, uint64_t stack_pointer)
{
    strand->stack->left_at = strand->seen.stack_pointer = stack_pointer;
    strand->stack->likeness = strand->seen;
    strand->seen.count = 0;
}

static void forget_ghosts(suspended_stacks *ghosts)
{
    for (struct stack *ghost = suspended_take_all(ghosts), *next; ghost; ghost = next) {
        next = ghost->next;
        stack_free(NULL, ghost);
    }
}

static void keep_ghost(const struct strand *strand, size_t kept)
{
    const struct stack *stack = strand->stack;
    suspended_stacks *ghosts = &strand->idle->ghosts;
    size_t count = stack->frames.count - kept;
    if (!count || count > GHOST_MOST_FRAMES || stack->interruptions.count || !stack->likeness.count)
        return;
    const struct stack *twin =
        suspended_find(ghosts, (struct arrival){stack->left_at, true, true, &stack->likeness});
    if (twin && twin->frames.count == count + 1 &&
        likeness_compare(&twin->likeness, &stack->likeness) > 0)
        return;
    if (ghosts->count >= GHOST_MOST_PAGES)
        forget_ghosts(ghosts);
    struct stack *ghost = stack_new(NULL);
    vector_append(&ghost->frames, stack->frames.items + kept, count);
    ghost->left_at = stack->left_at;
    ghost->likeness = stack->likeness;
    struct stack *oldest = suspended_add(ghosts, ghost);
    if (oldest)
        stack_free(NULL, oldest);
}

static void raise_ghost(struct nesting *nesting, struct strand *strand, struct arrival arrival,
                        uint64_t step)
{
    const struct stack *ghost = suspended_find(&strand->idle->ghosts, arrival);
    if (!ghost || likeness_compare(&ghost->likeness, arrival.likeness) <= 0)
        return;
    vector_each (frame, &ghost->frames)
        if (frame->stack_pointer >= arrival.stack_pointer &&
            frame->stack_pointer < vector_last(&strand->stack->frames)->stack_pointer)
            strand_inherit(nesting, strand, *frame, step);
}

/* Takes a longjmp or an exception. False if it is a switch to another stack. */
static bool take_unwinding(struct nesting *nesting, struct strand *strand, struct arrival arrival,
                           uint64_t step)
{
    struct stack *stack = strand->stack;
    /* A way out that follows a load of the stack pointer may be reached without one too. */
    if (!stack->left_at) {
        if (returns_from_top(stack, arrival))
            strand_pop_to(nesting, strand, stack->frames.count - 1, EVENT_RETURN, step);
        return true;
    }
    if (arrival.swaps && !returns_from_top(stack, arrival) &&
        arrival.stack_pointer - stack->left_at > SWITCH_MOST_BYTES)
        return false;
    const struct stack *other = suspended_find(&strand->idle->suspended, arrival);
    if (other && (other->left_at > stack->left_at || arrival.stack_pointer < stack->left_at))
        return false;
    size_t kept = stack_frames_kept(stack, arrival.stack_pointer, true);
    /* A jump that goes down from the innermost frame, to no stack that we know, stays on this one.
     */
    if (!kept && !arrival.returns && !other &&
        vector_last(&stack->frames)->stack_pointer - arrival.stack_pointer <= LONGJMP_MOST_BYTES) {
        raise_ghost(nesting, strand, arrival, step);
        kept = stack->frames.count;
    }
    if (!kept)
        return false;
    if (!arrival.returns)
        keep_ghost(strand, kept);
    unwind(nesting, strand, arrival, kept, step);
    stack->left_at = 0;
    return true;
}

bool switching_take_arrival(struct nesting *nesting, struct strand *strand,
                            const struct raw_event *event, uint64_t step)
{
    if (!take_unwinding(nesting, strand, arrival_of(strand, event), step))
        return false;
    strand->seen.count = 0;
    return true;
}

/* The frames of a stack that no thread will come back to end as if this thread visited it. */
static void abandon(struct nesting *nesting, struct strand *strand, struct stack *stack,
                    unsigned symbol)
{
    struct strand visitor = {
        .thread = strand->thread, .stack = stack, .now = MAX(strand->now, stack->suspended_step)};
    strand_pop_to(nesting, &visitor, 1, symbol, visitor.now);
    strand->now = visitor.now;
    if (strand->stack)
        strand_enter_lane(nesting, strand);
    stack_free(&nesting->stack_ids, stack);
}

/* The index of the innermost signal's frame, or 0. */
static size_t signal_frame(const struct stack *stack)
{
    size_t index = stack->interruptions.count ? stack->frames.count - 1 : 0;
    while (index && stack->frames.items[index].symbol != FRAME_OF_NO_CALL)
        index--;
    return index;
}

bool switching_take_signal_return(struct nesting *nesting, struct strand *strand,
                                  uint64_t stack_pointer, uint64_t step)
{
    size_t frame = signal_frame(strand->stack);
    if (!frame)
        return true;
    uint64_t interrupted = vector_last(&strand->stack->interruptions)->stack_pointer;
    if (stack_pointer - interrupted + INJECTED_CALL_MOST_BYTES >
        INJECTED_CALL_MOST_BYTES + SWITCH_MOST_BYTES)
        return false;
    strand_pop_to(nesting, strand, frame, EVENT_INFERRED, step);
    return true;
}

void nesting_switch(struct nesting *nesting, struct strand *strand, const struct raw_event *event)
{
    uint64_t step = nesting_step_of(nesting, strand, event);
    struct stack *old = strand->stack;
    if (event_is_mark(event, MARK_SIGNAL_RETURN)) {
        uint64_t interrupted = vector_last(&old->interruptions)->stack_pointer;
        strand_pop_to(nesting, strand, signal_frame(old), EVENT_INFERRED, step);
        old->left_at = interrupted;
        old->likeness.count = strand->seen.count = 0;
    }
    struct arrival arrival = arrival_of(strand, event);
    struct stack *resumed = suspended_find(&strand->idle->suspended, arrival);
    if (resumed)
        suspended_remove(&strand->idle->suspended, resumed);
    strand->stack = resumed ? resumed : stack_new(&nesting->stack_ids);
    strand->now = MAX(step, strand->stack->suspended_step);
    old->suspended_step = strand->now;
    strand_enter_lane(nesting, strand);

    size_t kept = resumed ? stack_frames_kept(resumed, arrival.stack_pointer, true) : 0;
    if (kept)
        unwind(nesting, strand, arrival, kept, strand->now);
    strand->stack->left_at = strand->seen.count = 0;
    if (old->frames.count == 1) {
        stack_free(&nesting->stack_ids, old);
        return;
    }
    struct stack *replaced = suspended_add(&strand->idle->suspended, old);
    if (replaced)
        abandon(nesting, strand, replaced, EVENT_INFERRED);
}

void switching_end_process(struct nesting *nesting, struct strand *strand, enum event_symbol symbol)
{
    for (struct stack *stack = suspended_take_all(&strand->idle->suspended), *next; stack;
         stack = next) {
        next = stack->next;
        abandon(nesting, strand, stack, symbol);
    }
    forget_ghosts(&strand->idle->ghosts);
}
