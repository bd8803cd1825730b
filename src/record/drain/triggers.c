#include "record/drain/triggers.h"

#define FS_IN_NS 1000000

bool triggers_introduce(struct triggers *triggers, uint32_t number, uint32_t id)
{
    if (id < triggers->by_id.count)
        return triggers->by_id.items[id];
    vector_resize(&triggers->by_id, id + 1);
    pthread_mutex_lock(&triggers->modules->lock);
    vector_each (item, &triggers->modules->all) {
        const struct module *module = *item;
        if (module->triggers && number - module->first_function < module->plan.functions.count)
            triggers->by_id.items[id] = module->triggers[number - module->first_function];
    }
    pthread_mutex_unlock(&triggers->modules->lock);
    return triggers->by_id.items[id];
}

void triggers_enter(struct triggers *triggers, struct stack *stack, uint64_t tick)
{
    if (trigger_of(triggers, vector_last(&stack->frames)->symbol - EVENT_ENTER))
        vector_push(&stack->timed,
                    (struct timed_frame){stack->frames.count, tick, triggers->segment});
}

void triggers_leave(struct triggers *triggers, struct stack *stack, uint64_t tick)
{
    const struct trigger *trigger =
        trigger_of(triggers, vector_last(&stack->frames)->symbol - EVENT_ENTER);
    while (stack->timed.count && vector_last(&stack->timed)->depth >= stack->frames.count) {
        struct timed_frame frame = vector_pop(&stack->timed);
        uint64_t ns = (unsigned __int128)(tick - frame.tick) * triggers->tick_fs / FS_IN_NS;
        if (trigger && frame.depth == stack->frames.count && ns > trigger->ns)
            vector_push(&triggers->fired,
                        (struct slow_call){trigger->text, ns,
                                           (unsigned __int128)tick * triggers->tick_fs / FS_IN_NS});
    }
}
