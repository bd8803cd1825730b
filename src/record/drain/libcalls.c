#include "record/drain/libcalls.h"

#include "record/drain/tail_calls.h"

/* Only calls that never ended could pile up. */
#define MOST_HIDDEN_CALLS 4096

enum libcall libcall_of(struct nesting *nesting, uint32_t number)
{
    struct modules *modules = nesting->block_logs.modules;
    if (!nesting->has_libcalls)
        return LIBCALL_NONE;
    if (number < nesting->libcalls.count)
        return nesting->libcalls.items[number];
    pthread_mutex_lock(&modules->lock);
    vector_resize(&nesting->libcalls, modules->function_count);
    vector_each (module, &modules->all)
        if ((*module)->libcalls)
            memcpy(nesting->libcalls.items + (*module)->first_function, (*module)->libcalls,
                   (*module)->plan.functions.count);
    pthread_mutex_unlock(&modules->lock);
    return number < nesting->libcalls.count ? nesting->libcalls.items[number] : LIBCALL_NONE;
}

static bool is_libcall(const struct nesting *nesting, const struct stack_frame *frame)
{
    return map_find(&nesting->libcall_symbols, frame->symbol);
}

/* Whether the innermost of the frames that stay, or a hidden call above it, is of traced code. */
static bool is_called_by_traced_code(const struct nesting *nesting, struct stack *stack,
                                     uint64_t stack_pointer)
{
    size_t kept = stack_frames_kept(stack, stack_pointer + 1, false);
    kept = kept ? kept : stack->frames.count;
    while (stack->hidden.count && vector_last(&stack->hidden)->depth > kept)
        stack->hidden.count--;
    const struct stack_frame *caller = &stack->frames.items[kept - 1];
    return caller->symbol != FRAME_OF_NO_CALL && !is_libcall(nesting, caller) &&
           !(stack->hidden.count && vector_last(&stack->hidden)->depth == kept);
}

static bool innermost_call_is_at(const struct nesting *nesting, const struct stack *stack,
                                 uint64_t stack_pointer)
{
    const struct stack_frame *top = vector_last(&stack->frames);
    return (top->stack_pointer == stack_pointer && is_libcall(nesting, top)) ||
           (stack->hidden.count && vector_last(&stack->hidden)->stack_pointer == stack_pointer);
}

bool libcalls_hide_entry(struct nesting *nesting, struct nested_thread *thread, uint32_t number,
                         uint64_t stack_pointer)
{
    enum libcall libcall = libcall_of(nesting, number);
    if (libcall == LIBCALL_NONE)
        return false;
    struct stack *stack = thread->stack;
    bool has_traced_caller = thread->is_called_by_traced_code;
    thread->is_called_by_traced_code = false;
    bool is_jumped_to =
        stack->tail_call.stack_pointer == stack_pointer &&
        stack->tail_call.calls_before == thread->calls &&
        (!stack->tail_call.is_inner || innermost_call_is_at(nesting, stack, stack_pointer));
    if (is_jumped_to)
        stack->tail_call.stack_pointer = 0;
    if (is_jumped_to && stack->tail_call.is_inner)
        return true;
    libcalls_end_hidden(stack, stack_pointer);
    if (!is_jumped_to && !has_traced_caller &&
        !is_called_by_traced_code(nesting, stack, stack_pointer))
        return true;
    if (libcall == LIBCALL_HIDDEN) {
        /* A caller that has jumped here has this stack pointer, and stays. */
        size_t kept = stack_frames_kept(stack, stack_pointer + !is_jumped_to, false);
        if (stack->hidden.count < MOST_HIDDEN_CALLS)
            vector_push(&stack->hidden,
                        (struct hidden_call){stack_pointer, kept ? kept : stack->frames.count});
        return true;
    }
    uint32_t symbol = nesting_symbol_of(nesting, number);
    if (symbol)
        map_insert(&nesting->libcall_symbols, symbol);
    return false;
}

void libcalls_take_caller(struct nesting *nesting, struct nested_thread *thread, uint64_t module)
{
    struct modules *modules = nesting->block_logs.modules;
    pthread_mutex_lock(&modules->lock);
    thread->is_called_by_traced_code =
        module < modules->all.count && modules->all.items[module]->side == SIDE_CALLER;
    pthread_mutex_unlock(&modules->lock);
}

void libcalls_take_tail_call(const struct nesting *nesting, struct nested_thread *thread,
                             const struct raw_event *event)
{
    struct stack *stack = thread->stack;
    bool is_inner = event_is_mark(event, MARK_INNER_TAIL_CALL);
    /* Every return of the runtime is seen, so a traced caller that came here needs no check. */
    struct stack_frame *top = vector_last(&stack->frames);
    if (is_inner && top->stack_pointer == event->stack && top->heads_for)
        top->heads_for = HEADS_ANYWHERE;
    /* Deeper jumps, as in the loader while it binds this one's target, change nothing. */
    if (!is_inner || innermost_call_is_at(nesting, stack, event->stack))
        stack->tail_call = (struct tail_call){event->stack, thread->calls, is_inner};
}
