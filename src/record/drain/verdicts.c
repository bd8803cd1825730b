#include "record/drain/verdicts.h"

/* A mean that moves by an eighth, towards at most four times what is long, takes three calls to
 * become long: a page fault in the first one doesn't. */
#define MEAN_CALLS 8
#define MOST_TIMES_LONG 4

void verdicts_tell(struct verdicts *verdicts, uint32_t id, enum trace_probe_kind kind,
                   uint64_t tick)
{
    trace_write_kind(verdicts->writer, &(struct kind_change){id, kind, tick});
}

bool verdicts_introduce(struct verdicts *verdicts, uint32_t number, uint32_t id)
{
    if (!verdicts->shared)
        return false;
    if (verdicts->by_id.count <= id)
        vector_resize(&verdicts->by_id, id + 1);
    struct function_pace *pace = &verdicts->by_id.items[id];
    if (pace->standing == STANDING_UNKNOWN) {
        const struct module *module = modules_with_function(verdicts->modules, number);
        uint8_t kind = module ? module->kinds[number - module->first_function] : PROBE_KIND_OFF;
        pace->number = number;
        pace->standing = kind == PROBE_KIND_ADAPTIVE ? STANDING_OPEN : STANDING_FIXED;
        if (kind == PROBE_KIND_COUNTED)
            verdicts_tell(verdicts, id, KIND_COUNTED, 0);
    }
    return pace->standing != STANDING_FIXED;
}

static void decide(struct verdicts *verdicts, struct function_pace *pace, enum standing standing,
                   uint8_t verdict)
{
    pace->standing = standing;
    atomic_store_explicit(&verdicts->shared->verdicts[pace->number], verdict, memory_order_relaxed);
}

/* Calls that lie inside each other count only from one's event to the next. */
void verdicts_take_return(struct verdicts *verdicts, struct function_pace *pace, uint64_t tick)
{
    uint64_t ticks =
        MIN(tick - MIN(tick, pace->last_tick), (uint64_t)MOST_TIMES_LONG * verdicts->long_ticks);
    pace->last_tick = tick;
    pace->mean_ticks = ((MEAN_CALLS - 1ULL) * pace->mean_ticks + ticks) / MEAN_CALLS;
    /* In a burst, the probes of its callees make a call look several times as long. */
    uint64_t least =
        (pace->standing == STANDING_COUNTED ? MOST_TIMES_LONG - 1ULL : 1) * verdicts->long_ticks;
    if (pace->standing == STANDING_LONG && pace->mean_ticks < verdicts->long_ticks / 2) {
        decide(verdicts, pace, STANDING_OPEN, 0);
    } else if ((pace->standing == STANDING_OPEN || pace->standing == STANDING_COUNTED) &&
               pace->mean_ticks > least) {
        if (pace->standing == STANDING_COUNTED)
            verdicts_tell(verdicts, pace - verdicts->by_id.items, KIND_TIMED, tick);
        decide(verdicts, pace, STANDING_LONG, VERDICT_LONG);
    }
}

bool verdicts_take_count(struct verdicts *verdicts, uint32_t id, uint64_t tick)
{
    struct function_pace *pace = verdicts_pace_of(verdicts, id);
    if (!pace || pace->standing >= STANDING_COUNTED)
        return true;
    verdicts_tell(verdicts, id, KIND_COUNTED, tick);
    if (pace->standing == STANDING_OPEN) {
        decide(verdicts, pace, STANDING_COUNTED, VERDICT_COUNTED);
        return true;
    }
    /* The thread was ahead of us, and has counted until now. */
    decide(verdicts, pace, STANDING_LONG, VERDICT_LONG);
    verdicts_tell(verdicts, id, KIND_TIMED, MAX(tick, verdicts->now));
    return false;
}

void verdicts_stop_timing(struct verdicts *verdicts, uint32_t id)
{
    struct function_pace *pace = verdicts_pace_of(verdicts, id);
    if (pace)
        decide(verdicts, pace, STANDING_OFF, VERDICT_NEVER);
}
