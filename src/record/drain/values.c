#include "record/drain/values.h"

#include "record/drain/jumps.h"
#include "source/modules/arguments.h"
#include "trace/values.h"

static const struct module *module_numbered(struct modules *modules, uint64_t index)
{
    pthread_mutex_lock(&modules->lock);
    const struct module *module = index < modules->all.count ? modules->all.items[index] : NULL;
    pthread_mutex_unlock(&modules->lock);
    return module;
}

/* How many frames there are up to that of the call, or 0 if the trace doesn't have it. */
static size_t find_call(const struct nesting *nesting, const struct stack *stack, uint32_t number,
                        uint64_t stack_pointer)
{
    const uint64_t *id = map_find(&nesting->functions, number);
    size_t kept = id ? stack_frames_kept(stack, stack_pointer, false) : 0;
    const struct stack_frame *frame = kept ? &stack->frames.items[kept - 1] : NULL;
    return frame && frame->stack_pointer == stack_pointer && frame->symbol == EVENT_ENTER + *id
               ? kept
               : 0;
}

bool values_receive(struct nesting *nesting, struct nested_thread *thread,
                    const struct payload *blob, uint64_t tick)
{
    const struct module *module = module_numbered(nesting->block_logs.modules, blob->number >> 32);
    uint32_t function = (uint32_t)blob->number >> MOMENT_BITS;
    enum moment moment = blob->number % (1 << MOMENT_BITS);
    if (!module || !arguments_are_shown(module, function) || moment >= MOMENT_COUNT)
        return false;
    struct cursor sent = cursor_over(blob->bytes, blob->size);
    size_t kept = find_call(nesting, thread->stack, module->first_function + function,
                            cursor_unsigned(&sent, sizeof(uint64_t)));
    if (!kept)
        return true;
    auto_vector buffer typed = {0};
    if (!arguments_type_call(module->arguments->calls[function], moment, &sent, &typed))
        return false;
    tick = MAX(thread->now, tick);
    /* A payload belongs to the innermost frame. Zones that are open may outlive the call. */
    for (size_t i = kept; i < thread->stack->frames.count; i++)
        if (thread->stack->frames.items[i].stack_pointer & 1)
            return false;
    thread_pop_to(nesting, thread, kept, EVENT_INFERRED, tick);
    thread_enter_lane(nesting, thread);
    thread->now = tick;
    encoder_add_payload(
        &nesting->encoder,
        &(struct payload){.type = moment == MOMENT_ENTRY ? PAYLOAD_VALUES : PAYLOAD_RESULT,
                          .number = VALUES_TYPED,
                          .bytes = typed.items,
                          .size = typed.count},
        tick);
    return true;
}
