#include "record/drain/jumps.h"

#define RETURN_ADDRESS_BYTES 8
/* A handler that makes the thread call something moves its stack pointer by less than this. */
#define INJECTED_CALL_MOST_BYTES 4096
/* Bounds on what is kept of unwound frames. */
#define GHOST_MOST_FRAMES 256
#define GHOST_MOST_PAGES 64

static struct arrival arrival_of(struct nested_thread *thread, const struct raw_event *event)
{
    thread->seen.stack_pointer = event->stack;
    bool by_return =
        event_is_mark(event, MARK_SWAP_RETURN) || event_is_mark(event, MARK_UNWIND_RETURN);
    bool swaps =
        !event_is_mark(event, MARK_UNWIND_RETURN) && !event_is_mark(event, MARK_UNWIND_JUMP);
    return (struct arrival){event->stack + (by_return ? RETURN_ADDRESS_BYTES : 0), swaps,
                            by_return || swaps, &thread->seen};
}

static bool returns_from_top(const struct stack *stack, struct arrival arrival)
{
    return arrival.returns && vector_last(&stack->frames)->stack_pointer + RETURN_ADDRESS_BYTES ==
                                  arrival.stack_pointer;
}

static void unwind(struct nesting *nesting, struct nested_thread *thread, struct arrival arrival,
                   size_t kept, uint64_t tick)
{
    const struct stack *stack = thread->stack;
    size_t outermost = MIN(kept + 1, stack->frames.count);
    while (outermost < stack->frames.count && stack->frames.items[outermost].chaining &&
           stack->frames.items[outermost].stack_pointer == stack->frames.items[kept].stack_pointer)
        outermost++;
    thread_pop_to(nesting, thread, outermost, EVENT_UNWOUND, tick);
    thread_pop_to(nesting, thread, kept,
                  returns_from_top(stack, arrival) ? EVENT_RETURN : EVENT_UNWOUND, tick);
}

void jumps_take_leave(struct nested_thread *thread, uint64_t stack_pointer)
{
    thread->stack->left_at = thread->seen.stack_pointer = stack_pointer;
    thread->stack->likeness = thread->seen;
    thread->seen.count = 0;
}

static void forget_ghosts(suspended_stacks *ghosts)
{
    for (struct stack *ghost = suspended_take_all(ghosts), *next; ghost; ghost = next) {
        next = ghost->next;
        stack_free(NULL, ghost);
    }
}

static void keep_ghost(const struct nested_thread *thread, size_t kept)
{
    const struct stack *stack = thread->stack;
    suspended_stacks *ghosts = &thread->idle->ghosts;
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

static void raise_ghost(struct nesting *nesting, struct nested_thread *thread,
                        struct arrival arrival, uint64_t tick)
{
    const struct stack *ghost = suspended_find(&thread->idle->ghosts, arrival);
    if (!ghost || likeness_compare(&ghost->likeness, arrival.likeness) <= 0)
        return;
    vector_each (frame, &ghost->frames)
        if (frame->stack_pointer >= arrival.stack_pointer &&
            frame->stack_pointer < vector_last(&thread->stack->frames)->stack_pointer)
            thread_inherit(nesting, thread, *frame, tick);
}

/* Takes a longjmp or an exception. False if it is a change to another stack. */
static bool take_unwinding(struct nesting *nesting, struct nested_thread *thread,
                           struct arrival arrival, uint64_t tick)
{
    struct stack *stack = thread->stack;
    /* A way out that follows a load of the stack pointer may be reached without one too. */
    if (!stack->left_at) {
        if (returns_from_top(stack, arrival))
            thread_pop_to(nesting, thread, stack_below_chain(stack, stack->frames.count),
                          EVENT_RETURN, tick);
        return true;
    }
    if (arrival.swaps && !returns_from_top(stack, arrival) &&
        arrival.stack_pointer - stack->left_at > STACK_CHANGE_MOST_BYTES)
        return false;
    const struct stack *other = suspended_find(&thread->idle->suspended, arrival);
    if (other && (other->left_at > stack->left_at || arrival.stack_pointer < stack->left_at))
        return false;
    size_t kept = stack_frames_kept(stack, arrival.stack_pointer, true);
    /* A jump that goes down from the innermost frame, to no stack that we know, stays on this one.
     */
    if (!kept && !arrival.returns && !other &&
        vector_last(&stack->frames)->stack_pointer - arrival.stack_pointer <= LONGJMP_MOST_BYTES) {
        raise_ghost(nesting, thread, arrival, tick);
        kept = stack->frames.count;
    }
    if (!kept)
        return false;
    if (!arrival.returns)
        keep_ghost(thread, kept);
    unwind(nesting, thread, arrival, kept, tick);
    stack->left_at = 0;
    return true;
}

bool jumps_take_arrival(struct nesting *nesting, struct nested_thread *thread,
                        const struct raw_event *event, uint64_t tick)
{
    if (!take_unwinding(nesting, thread, arrival_of(thread, event), tick))
        return false;
    thread->seen.count = 0;
    return true;
}

/* The frames of a stack that no thread will come back to end as if this thread visited it. */
static void abandon(struct nesting *nesting, struct nested_thread *thread, struct stack *stack,
                    unsigned symbol)
{
    struct nested_thread visitor = {
        .number = thread->number, .stack = stack, .now = MAX(thread->now, stack->suspended_tick)};
    thread_pop_to(nesting, &visitor, 1, symbol, visitor.now);
    thread->now = visitor.now;
    if (thread->stack)
        thread_enter_lane(nesting, thread);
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

bool jumps_take_signal_return(struct nesting *nesting, struct nested_thread *thread,
                              uint64_t stack_pointer, uint64_t tick)
{
    size_t frame = signal_frame(thread->stack);
    if (!frame)
        return true;
    uint64_t interrupted = vector_last(&thread->stack->interruptions)->stack_pointer;
    if (stack_pointer - interrupted + INJECTED_CALL_MOST_BYTES >
        INJECTED_CALL_MOST_BYTES + STACK_CHANGE_MOST_BYTES)
        return false;
    thread_pop_to(nesting, thread, frame, EVENT_INFERRED, tick);
    return true;
}

void nesting_change_stack(struct nesting *nesting, struct nested_thread *thread,
                          const struct raw_event *event)
{
    uint64_t tick = nesting_tick_of(nesting, thread, event);
    struct stack *old = thread->stack;
    if (event_is_mark(event, MARK_SIGNAL_RETURN)) {
        uint64_t interrupted = vector_last(&old->interruptions)->stack_pointer;
        thread_pop_to(nesting, thread, signal_frame(old), EVENT_INFERRED, tick);
        old->left_at = interrupted;
        old->likeness.count = thread->seen.count = 0;
    }
    struct arrival arrival = arrival_of(thread, event);
    struct stack *resumed = suspended_find(&thread->idle->suspended, arrival);
    if (resumed)
        suspended_remove(&thread->idle->suspended, resumed);
    thread->stack = resumed ? resumed : stack_new(&nesting->stack_ids);
    thread->now = MAX(tick, thread->stack->suspended_tick);
    old->suspended_tick = thread->now;
    thread_enter_lane(nesting, thread);

    size_t kept = resumed ? stack_frames_kept(resumed, arrival.stack_pointer, true) : 0;
    if (kept)
        unwind(nesting, thread, arrival, kept, thread->now);
    thread->stack->left_at = thread->seen.count = 0;
    if (old->frames.count == 1) {
        stack_free(&nesting->stack_ids, old);
        return;
    }
    struct stack *replaced = suspended_add(&thread->idle->suspended, old);
    if (replaced)
        abandon(nesting, thread, replaced, EVENT_INFERRED);
}

void jumps_end_process(struct nesting *nesting, struct nested_thread *thread,
                       enum event_symbol symbol)
{
    for (struct stack *stack = suspended_take_all(&thread->idle->suspended), *next; stack;
         stack = next) {
        next = stack->next;
        abandon(nesting, thread, stack, symbol);
    }
    forget_ghosts(&thread->idle->ghosts);
}
