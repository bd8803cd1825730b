#include "plan/block_reports.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

#include "agent/blocks.h"
#include "plan/stubs.h"
#include "support/test.h"

#define PLACES (2 * COUNTERS_PER_ROW)

static struct {
    struct shared shared;
    uint8_t rows[2 * PLACES / COUNTERS_PER_ROW * COUNTER_ROW_SIZE];
} memory;

static struct channel *const channel =
    &memory.shared.channels[MOST_THREADS + ROOMY_CHANNEL_SPACING];

static void add_block(event_list *events, uint32_t index)
{
    assert_int_not_equal(index, NO_INDEX);
    vector_push(events, (struct machine_event){SITE(SITE_BLOCK_LOG, index), 0});
}

void expect_block(const struct plan *plan, uint64_t at, event_list *events)
{
    vector_each (block, &plan->blocks)
        if (block->address == at)
            add_block(events, block - plan->blocks.items);
}

/* The functions' come first. */
static uint32_t nth_counter(const struct plan *plan, const struct stub_request *request, size_t n)
{
    return n < plan->functions.count
               ? request->first_function + n
               : counter_of_block(request->first_block, 0) + n - plan->functions.count;
}

static size_t counter_count(const struct plan *plan)
{
    return plan->functions.count + plan->blocks.count * COUNTERS_PER_BLOCK;
}

static uint64_t *own_counter(const struct stub_request *request, uint32_t counter)
{
    uint32_t offset = counter_offset(request->counters, counter);
    return offset ? (uint64_t *)((char *)&memory + ((char *)channel - (char *)&memory) + offset)
                  : NULL;
}

static bool counts(const struct plan *plan, const struct stub_request *request)
{
    return request->kinds && memchr(request->kinds, PROBE_KIND_COUNTED, plan->functions.count);
}

void block_reports_begin(const struct plan *plan, struct stub_request *request, uint64_t variety)
{
    if (counts(plan, request)) {
        request->counters = (struct counter_layout){variety % 3 ? PLACES : 1, PLACES};
        request->first_block = (variety % 3 ? COUNTERS_PER_ROW : PLACES) / COUNTERS_PER_BLOCK - 1;
    }
    for (size_t i = 0; i < counter_count(plan); i++) {
        uint64_t *counter = own_counter(request, nth_counter(plan, request, i));
        if (counter)
            *counter = variety % 3 == 1 ? 0 : (uint64_t)COUNTER_IS_ON << 8 * COUNTER_STATE_AT;
    }
    *channel = (struct channel){.block_log = BLOCK_LOG_EMPTY};
    assert_int_equal(syscall(SYS_arch_prctl, ARCH_SET_GS, channel), 0);
}

static void read_block_logs(const struct plan *plan, const event_list *fired, event_list *events)
{
    uint32_t at = NO_INDEX;
    vector_each (event, fired) {
        uint32_t origin = event->site >> 32, last = (uint32_t)event->site >> SITE_KIND_BITS;
        if (event->site % (1 << SITE_KIND_BITS) != SITE_BLOCK_LOG) {
            vector_push(events, *event);
            continue;
        }
        if (origin)
            add_block(events, at = origin - 1);
        uint64_t bits = ~event->stack_pointer;
        for (int bit = 63 - __builtin_clzll(bits); bit--;) {
            const struct plan_block *block = &plan->blocks.items[at];
            add_block(events, at = bits >> bit & 1 || block->last_kind == INSN_JUMP ? block->target
                                                                                    : block->next);
        }
        assert_int_equal(at, last - 1);
    }
    assert_false(channel_has_block_log(channel));
}

static void add_edge(const struct plan *plan, uint32_t to, event_list *events)
{
    if (to == NO_INDEX || !(plan->blocks.items[to].flags & BLOCK_EDGES_ARRIVE))
        add_block(events, to);
}

static void add_counted(const struct plan *plan, const struct stub_request *request,
                        uint32_t counter, event_list *events)
{
    uint32_t place = counter - counter_of_block(request->first_block, 0);
    uint32_t index = place / COUNTERS_PER_BLOCK, which = place % COUNTERS_PER_BLOCK;
    if (counter < FIRST_BLOCK_COUNTER)
        vector_push(events, (struct machine_event){SITE(SITE_ENTER, counter), 0});
    else if (which == COUNTER_OF_ARRIVALS)
        add_block(events, index);
    else
        add_edge(plan,
                 which == COUNTER_OF_NEXT ? plan->blocks.items[index].next
                                          : plan->blocks.items[index].target,
                 events);
}

static void read_counts(const struct plan *plan, const struct stub_request *request,
                        const event_list *fired, event_list *events)
{
    vector_each (event, fired)
        add_counted(plan, request, event->site, events);
    for (size_t i = 0; i < counter_count(plan); i++) {
        const uint64_t *counter = own_counter(request, nth_counter(plan, request, i));
        for (uint64_t left = counter ? *counter & COUNTER_VALUE_MASK : 0; left; left--)
            add_counted(plan, request, nth_counter(plan, request, i), events);
    }
}

static int by_site(const void *a, const void *b)
{
    return COMPARE(((const struct machine_event *)a)->site,
                   ((const struct machine_event *)b)->site);
}

static void keep_counts(event_list *events)
{
    size_t count = 0;
    vector_each (event, events)
        if (event->site % (1 << SITE_KIND_BITS) != SITE_EXIT)
            events->items[count++] = (struct machine_event){event->site, 0};
    events->count = count;
    vector_sort(events, by_site);
}

void block_reports_end(const struct plan *plan, const struct stub_request *request,
                       event_list *expected, event_list *fired)
{
    event_list events = {0};
    if (counts(plan, request)) {
        read_counts(plan, request, fired, &events);
        keep_counts(expected);
        keep_counts(&events);
    } else {
        read_block_logs(plan, fired, &events);
    }
    vector_free(fired);
    *fired = events;
}
