#include "record/drain/tail_calls.h"

#include "record/drain/jumps.h"

bool tail_calls_take_mark(struct nested_thread *thread, const struct raw_event *event,
                          uint64_t tick)
{
    struct stack *stack = thread->stack;
    struct stack_frame *top = vector_last(&stack->frames);
    if (top->stack_pointer != event->stack || top->stack_pointer & 1)
        return false;
    top->heads_for = tail_call_heading(event);
    stack->jumped_tick = tick;
    return true;
}

bool tail_calls_lead_to(struct nesting *nesting, const struct stack_frame *frame, uint32_t number)
{
    if (!frame->heads_for || frame->heads_for == HEADS_ANYWHERE)
        return frame->heads_for;
    uint64_t address;
    if (number >= nesting->entries.count || !nesting->entries.items[number]) {
        if (!nesting->find_entry(nesting->context, number, &address))
            return false;
        nesting_grow_table(nesting, &nesting->entries, number + 1);
        nesting->entries.items[number] = address % TAIL_TARGET_MODULUS + 1;
    }
    return tail_call_reaches(frame->heads_for, nesting->entries.items[number]);
}

void tail_calls_enter(struct nesting *nesting, struct nested_thread *thread, uint32_t symbol,
                      uint64_t tick)
{
    struct stack *stack = thread->stack;
    struct stack_frame *top = vector_last(&stack->frames);
    struct stack_frame callee = {top->stack_pointer, symbol, .chaining = CHAINING_JUMPED_TO};
    size_t count = stack->frames.count, kept = count - (top->chaining == CHAINING_IN_LOOP);
    top->heads_for = 0;
    for (size_t i = stack_below_chain(stack, count); i < kept; i++)
        if (stack->frames.items[i].symbol == symbol)
            kept = i;
    if (kept < count) {
        callee.chaining = CHAINING_IN_LOOP;
        thread_pop_to(nesting, thread, kept, EVENT_RETURN, tick);
    }
    thread_call(nesting, thread, callee, tick);
}
