#include "plan/block_reports.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

#include "agent/blocks.h"
#include "plan/stubs.h"
#include "support/test.h"

static struct {
    struct shared shared;
    struct counters counters;
} memory;

static struct channel *const channel = &memory.shared.channels[ROOMY_CHANNEL_SPACING];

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

static int64_t *own_counter(uint32_t number)
{
    return (int64_t *)((char *)&memory + ((char *)channel - (char *)&memory) +
                       counter_offset(number));
}

static uint32_t own_end(const struct plan *plan, uint32_t first_counter)
{
    return MIN(first_counter + counter_of_function(plan, plan->functions.count), OWN_COUNTERS);
}

uint32_t block_reports_begin(const struct plan *plan, uint64_t variety)
{
    uint32_t first_counter = variety % 3 ? COUNTERS_PER_ROW - 2 : OWN_COUNTERS - 2;
    for (uint32_t i = first_counter; i < own_end(plan, first_counter); i++)
        *own_counter(i) = variety % 3 == 1 ? 0 : OWN_COUNTER_START;
    *channel = (struct channel){.block_log = BLOCK_LOG_EMPTY};
    assert_int_equal(syscall(SYS_arch_prctl, ARCH_SET_GS, channel), 0);
    return first_counter;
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

static void add_counted(const struct plan *plan, uint32_t counter, event_list *events)
{
    uint32_t index = counter / COUNTERS_PER_BLOCK, which = counter % COUNTERS_PER_BLOCK;
    if (index >= plan->blocks.count)
        vector_push(events, (struct machine_event){
                                SITE(SITE_ENTER, counter - counter_of_function(plan, 0)), 0});
    else
        add_block(events, which == COUNTER_OF_NEXT     ? plan->blocks.items[index].next
                          : which == COUNTER_OF_TARGET ? plan->blocks.items[index].target
                                                       : index);
}

static void read_counts(const struct plan *plan, uint32_t first, const event_list *fired,
                        event_list *events)
{
    vector_each (event, fired)
        add_counted(
            plan, (event->site < MOST_COUNTERS ? event->site : counter_number(event->site)) - first,
            events);
    for (uint32_t i = first; i < own_end(plan, first); i++)
        for (int64_t left = *own_counter(i); left > 0 && left < OWN_COUNTER_START; left++)
            add_counted(plan, i - first, events);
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

void block_reports_end(const struct plan *plan, uint32_t first_counter, event_list *expected,
                       event_list *fired)
{
    event_list events = {0};
    if (plan->totals.only_counts) {
        read_counts(plan, first_counter, fired, &events);
        keep_counts(expected);
        keep_counts(&events);
    } else {
        read_block_logs(plan, fired, &events);
    }
    vector_free(fired);
    *fired = events;
}
