#include "tracy/lanes.h"

#include <inttypes.h>

#include "base/text.h"

enum {
    /* Each costs the viewer 64 KiB, and it numbers them in 16 bits. */
    MOST_OWNED_LANES = 16384,
    MOST_LANES = 60000,
    /* Real ones stay below 2^22. */
    FIRST_MADE_UP_TID = 1 << 23,
    /* Those given back last are tried, which keeps borrowing quick. */
    MOST_SPARES_TRIED = 256,
};

static const struct trace_thread *thread_of(const struct tracy_lanes *lanes, uint32_t thread)
{
    const struct trace *trace = lanes->source->trace;
    return &trace->described.threads.items[MIN(thread, trace_unknown_thread(trace))];
}

/* The events of a thread before and after its exec can overlap in the file, and so can those of two
 * threads that got the same tid. So only the first keeps it. */
static uint32_t choose_tid(struct tracy_lanes *lanes, const struct tracy_lane *lane)
{
    uint32_t tid = lane->kind == LANE_OF_THREAD ? thread_of(lanes, lane->thread)->tid : 0;
    if (tid && tid < FIRST_MADE_UP_TID && !tracy_lane_find(lanes, tid))
        return tid;
    return FIRST_MADE_UP_TID + lanes->made_up_tids++;
}

static struct tracy_lane *add_lane(struct tracy_lanes *lanes, enum tracy_lane_kind kind,
                                   uint32_t thread, uint32_t number)
{
    struct tracy_lane *lane = allocate(1, sizeof *lane);
    *lane = (struct tracy_lane){
        .kind = kind, .thread = thread, .number = number, .first_ns = UINT64_MAX};
    lane->tid = choose_tid(lanes, lane);
    (void)keyed_item(&lanes->all, lane->tid, lane);
    tracy_send_process_of(lanes->wire, lane->tid, thread_of(lanes, thread)->pid);
    return lane;
}

static struct tracy_lane *owned_lane(struct tracy_lanes *lanes, enum tracy_lane_kind kind,
                                     uint32_t thread, uint32_t number)
{
    uint64_t owner = (uint64_t)kind << 32 | number;
    if (lanes->all.count >= MOST_OWNED_LANES && !keyed_find(&lanes->owned, owner))
        return NULL;
    return *keyed_item(&lanes->owned, owner, add_lane(lanes, kind, thread, number));
}

struct tracy_lane *tracy_lane_of_thread(struct tracy_lanes *lanes, uint32_t thread)
{
    return owned_lane(lanes, LANE_OF_THREAD, thread, thread);
}

struct tracy_lane *tracy_lane_of_coroutine(struct tracy_lanes *lanes, uint32_t stack,
                                           uint32_t thread)
{
    return owned_lane(lanes, LANE_OF_COROUTINE, thread, stack);
}

struct tracy_lane *tracy_lane_borrow(struct tracy_lanes *lanes, uint32_t thread, uint64_t ns)
{
    size_t count = lanes->unused_spares.count;
    for (size_t tried = 0; tried < MIN(count, MOST_SPARES_TRIED); tried++) {
        struct tracy_lane **spare = &lanes->unused_spares.items[count - 1 - tried], *lane = *spare;
        if (lane->free_ns <= ns) {
            *spare = vector_pop(&lanes->unused_spares);
            return lane;
        }
    }
    if (lanes->all.count >= MOST_LANES)
        return NULL;
    return add_lane(lanes, LANE_SPARE, thread, ++lanes->spares);
}

void tracy_lane_give_back(struct tracy_lanes *lanes, struct tracy_lane *lane)
{
    if (lane->kind == LANE_SPARE)
        vector_push(&lanes->unused_spares, lane);
}

struct tracy_lane *tracy_lane_find(const struct tracy_lanes *lanes, uint64_t tid)
{
    struct tracy_lane **lane = tid <= UINT32_MAX ? keyed_find(&lanes->all, tid) : NULL;
    return lane ? *lane : NULL;
}

static char *lane_name(const struct tracy_lanes *lanes, const struct tracy_lane *lane)
{
    if (lane->kind == LANE_OF_COROUTINE)
        return string_format("coroutine stack %" PRIu32, lane->number);
    if (lane->kind == LANE_SPARE)
        return string_format("more stacks %" PRIu32, lane->number);
    const struct trace_thread *thread = thread_of(lanes, lane->thread);
    auto_free char *name = text_printable(*thread->name ? thread->name : "thread");
    return lane->tid == thread->tid ? take(name)
                                    : string_format("%s (tid %" PRIu32 ")", name, thread->tid);
}

void tracy_answer_thread_name(struct tracy_lanes *lanes, const struct tracy_lane *lane)
{
    auto_free char *name = lane_name(lanes, lane);
    tracy_send_name(lanes->wire, ITEM_THREAD_NAME, lane->tid, name);
}

/* That of its first thread, which is described before the others, and again after an exec. */
static const char *process_name(const struct tracy_lanes *lanes, uint32_t thread)
{
    const struct trace_thread *threads = lanes->source->trace->described.threads.items;
    const struct trace_thread *own = thread_of(lanes, thread);
    for (size_t i = own->id + 1; i-- > 0;)
        if (threads[i].tid == own->pid && *threads[i].name)
            return threads[i].name;
    return tracy_source_program(lanes->source);
}

void tracy_answer_switched_names(struct tracy_lanes *lanes, const struct tracy_lane *lane)
{
    auto_free char *name = lane_name(lanes, lane);
    auto_free char *process = text_printable(process_name(lanes, lane->thread));
    tracy_send_name(lanes->wire, ITEM_SWITCHED_THREAD_NAME, lane->tid, name);
    tracy_send_name(lanes->wire, ITEM_PROCESS_NAME, lane->tid, process);
}

void tracy_lanes_free(struct tracy_lanes *lanes)
{
    vector_each (lane, &lanes->all)
        free(*lane);
    keyed_free(&lanes->all);
    keyed_free(&lanes->owned);
    vector_free(&lanes->unused_spares);
}
