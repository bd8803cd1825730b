#include "record/drain/counts.h"

#include "record/drain/nesting.h"

/* A thread that is adding to a counter may write its old state back. */
#define CLEARING_PASSES 2
#define COUNTERS_AHEAD 16

static _Atomic uint8_t *state_of(const struct used_counter *used)
{
    return (_Atomic uint8_t *)used->word + COUNTER_STATE_AT;
}

/* NULL if there is no such counter. */
static struct used_counter *find_used(struct nesting *nesting, struct thread_counts *counts,
                                      uint32_t counter)
{
    const uint64_t *place = map_find(&counts->places, counter);
    if (place)
        return &counts->used.items[*place];
    bool is_of_block = counter >= FIRST_BLOCK_COUNTER;
    uint32_t symbol = is_of_block ? 0 : nesting_symbol_of(nesting, counter);
    if (!nesting->verdicts.shared || (!is_of_block && !symbol))
        return NULL;
    uint32_t offset = counter_offset(nesting->verdicts.modules->counters, counter);
    struct used_counter used = {.counter = counter, .id = symbol - EVENT_ENTER};
    if (counts->channel && offset)
        used.word = (_Atomic uint64_t *)((char *)counts->channel + offset);
    *map_insert(&counts->places, counter) = counts->used.count;
    vector_push(&counts->used, used);
    return vector_last(&counts->used);
}

size_t counts_take(struct nesting *nesting, struct nested_thread *thread,
                   const struct raw_event *events, size_t count)
{
    size_t taken = 0;
    for (; taken < count && events[taken].site == SITE_OF_COUNT; taken++) {
        struct used_counter *used = find_used(nesting, &thread->counts, events[taken].stack);
        if (!used) {
            nesting->is_garbled = true;
            return count;
        }
        used->told++;
        if (!verdicts_take_count(&nesting->verdicts, used->id, thread->now) && used->word)
            atomic_store_explicit(state_of(used), 0, memory_order_relaxed);
    }
    return MAX(taken, 1);
}

uint64_t counts_write(struct nesting *nesting, struct nested_thread *thread, uint64_t tick)
{
    struct thread_counts *counts = &thread->counts;
    uint64_t calls = 0,
             cycles = timebase_now(&nesting->timebase) * nesting->timebase.cycles_per_tick;
    tick = MAX(tick, counts->since_tick);
    vector_each (used, &counts->used) {
        if (used + COUNTERS_AHEAD < counts->used.items + counts->used.count)
            __builtin_prefetch((const void *)used[COUNTERS_AHEAD].word);
        uint64_t value = used->word ? *used->word & COUNTER_VALUE_MASK : 0;
        /* No counter goes back, or runs faster than the processor. */
        nesting->is_garbled |= value < used->read || value / 2 > cycles;
        uint64_t amount = nesting->is_garbled ? used->told : value - used->read + used->told;
        used->read = value;
        used->told = 0;
        if (amount && used->counter >= FIRST_BLOCK_COUNTER) {
            *map_insert(&nesting->block_counts, used->counter) += amount;
        } else if (amount) {
            encoder_add_count(&nesting->encoder,
                              (struct count){COUNT_CALLS, thread->number, used->id,
                                             counts->since_tick, tick, amount});
            nesting->verdicts.by_id.items[used->id].recent_calls += amount;
            calls += amount;
        }
    }
    counts->since_tick = tick;
    counts->written += calls;
    nesting->counted_calls += calls;
    return calls;
}

/* The burst begins only once every counter is off, so that it lacks no call. */
void counts_start_burst(struct thread_counts *counts, struct channel *channel, uint32_t calls)
{
    if (counts->channel)
        channel->counter_state = 0;
    for (unsigned pass = 0; pass < CLEARING_PASSES; pass++) {
        vector_each (used, &counts->used)
            if (used->word && atomic_load_explicit(state_of(used), memory_order_relaxed))
                atomic_store_explicit(state_of(used), 0, memory_order_relaxed);
        channel->burst = 0; /* which also waits for those stores */
    }
    channel->burst = calls;
    if (counts->channel)
        channel->counter_state = COUNTER_IS_ON;
}

void counts_free(struct thread_counts *counts, bool is_reused)
{
    vector_each (used, &counts->used)
        if (used->word && is_reused)
            atomic_store_explicit(used->word, 0, memory_order_relaxed);
    vector_free(&counts->used);
    map_free(&counts->places);
}
