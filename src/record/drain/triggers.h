/* `--trigger`: times the calls of some functions as they are read, and tells when one was slow. */
#pragma once

#include "record/drain/stacks.h"
#include "source/modules/modules.h"

struct slow_call {
    const char *trigger; /* as it was typed */
    uint64_t ns, end_ns;
};

struct triggers {
    struct modules *modules;
    VECTOR(const struct trigger *) by_id; /* NULL for a function that none watches */
    uint64_t tick_fs, segment;            /* the flight recorder's, as they are now */
    VECTOR(struct slow_call) fired;       /* for it to take */
};

/* For a function's first call. Whether its calls must pass the two below. */
bool triggers_introduce(struct triggers *triggers, uint32_t number, uint32_t id);

/* After the top frame is pushed, and before it is popped. */
void triggers_enter(struct triggers *triggers, struct stack *stack, uint64_t tick);
void triggers_leave(struct triggers *triggers, struct stack *stack, uint64_t tick);

static inline const struct trigger *trigger_of(const struct triggers *triggers, uint32_t id)
{
    return triggers && id < triggers->by_id.count ? triggers->by_id.items[id] : NULL;
}
