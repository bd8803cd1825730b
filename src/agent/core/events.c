/* Hands chunks to threads. */
#include "agent/core/agent.h"

/* One sample in so many chunks slows a busy thread by a thousandth. */
#define CHUNKS_PER_COST_SAMPLE 32
#define COST_WARMING_EVENTS 32
#define FIRST_COST_SAMPLES 3
/* Large chunks can be lost to handlers that never return, so no thread waits for one for ever. */
#define MOST_NAPS_FOR_LARGE 8
/* No pause begins before the event before it. */
#define SINCE_LAST_EVENT (1ULL << 47)

struct agent_settings agent_settings __attribute__((section(".bss.settings")));
struct channel agent_no_channel;

/* Stubs look for counters at a distance from the channel. Number 0 is never handed out, and has no
 * `self`. */
struct channel *no_channel(void)
{
    return shared_memory()->channels;
}

void watch_every_exit(void)
{
    if (agent_settings.is_recording && !agent_settings.options.is_standalone)
        current_channel()->watch = 0;
}

void channel_reset(struct channel *channel)
{
    channel->position = 0;
    channel->shared = agent_settings.options.shared;
    channel->self = (uint64_t)channel;
    channel->tid = channel->outer_tid = 0;
    channel->is_nameless = channel->is_unasked = false;
    channel->chunks_taken = 0;
    channel->dropped = 0;
    channel->ended = false;
    block_log_clear(channel);
    channel_start_counting(shared_memory(), channel);
}

void mark(enum mark kind, uint64_t value)
{
    agent_record_value(value, SITE(SITE_MARK, kind));
}

void mark_stack(enum mark kind, uint64_t stack_pointer)
{
    mark(kind, stack_pointer - PROBE_DEPTH);
}

void sample_cost(void)
{
    if (agent_settings.options.lacks_counter)
        return;
    uint64_t paused_at = read_cycles();
    for (int i = 0; i < COST_WARMING_EVENTS; i++)
        mark(MARK_FILLER, 0);
    /* The closing read of the clock takes about as long as one more event. */
    uint64_t start = read_cycles();
    for (int i = 1; i < COST_SAMPLE_EVENTS; i++)
        mark(MARK_FILLER, 0);
    mark(MARK_COST, read_cycles() - start);
    mark(MARK_PAUSE, read_cycles() - paused_at);
}

void sample_first_costs(void)
{
    for (int i = 0; i < FIRST_COST_SAMPLES; i++)
        sample_cost();
}

static uint32_t take_chunk(struct shared *shared, const struct channel *channel, bool holds_large,
                           unsigned naps)
{
    if (channel->chunks_taken >= SMALL_CHUNKS_FIRST &&
        (holds_large || shared->large_owners < MOST_LARGE_OWNERS)) {
        uint32_t large = free_list_take(&shared->free_large, shared->chunk_links,
                                        SMALL_CHUNK_COUNT + 1, CHUNK_COUNT);
        if (large || naps < MOST_NAPS_FOR_LARGE)
            return large;
    }
    return free_list_take(&shared->free_small, shared->chunk_links, 1, SMALL_CHUNK_COUNT);
}

/* The page faults of a chunk's first use would pass for the program's, so they are taken at once,
 * as a pause. Returns when that began, or 0. */
static uint64_t fault_in(struct shared *shared, struct channel *channel, uint32_t chunk)
{
    static bool is_present[LARGE_CHUNK_COUNT];
    if (!chunk_is_large(chunk) || chunk > CHUNK_COUNT || agent_settings.options.lacks_counter ||
        is_present[CHUNK_COUNT - chunk])
        return 0;
    is_present[CHUNK_COUNT - chunk] = true;
    uint64_t start = read_cycles(), where = atomic_exchange(&channel->where, where_of_pause(start));
    volatile uint8_t *end = (uint8_t *)shared + chunk_end(chunk);
    for (volatile uint8_t *page = end - LARGE_CHUNK_SIZE; page < end; page += PAGE_BYTES)
        *page = 0;
    channel->where = where;
    return start;
}

static bool refill(bool is_vital)
{
    if (current_channel()->is_unasked)
        ask_for_counter();
    struct shared *shared = shared_memory();
    struct channel *channel = current_channel();
    if (channel == &agent_no_channel) {
        if (recorder_is_gone())
            stop_recording();
        else if (agent_settings.is_recording)
            shared->dropped++;
        return false;
    }
    uint64_t full = channel->position, waiting_since = 0;
    if (position_room(full))
        return true;
    bool holds_large = chunk_is_large(position_chunk(full));
    uint32_t chunk;
    struct patience patience = {0};
    for (unsigned naps = is_vital ? MOST_NAPS_FOR_LARGE : 0;
         shared->closed || !(chunk = take_chunk(shared, channel, holds_large, naps)); naps++) {
        if (recorder_is_gone()) {
            stop_recording();
            return false;
        }
        if (recorder_is_stalled(&patience)) {
            channel->dropped++;
            return false;
        }
        waiting_since = waiting_since ? waiting_since : read_cycles();
        wait_for_recorder();
        if (channel->position != full)
            return true;
    }
    uint64_t faulting_since = fault_in(shared, channel, chunk);
    waiting_since = waiting_since ? waiting_since : faulting_since;
    prefetch_chunk((const uint8_t *)shared + chunk_end(chunk) - chunk_size(chunk));
    shared->chunk_links[chunk] = position_chunk(full);
    if (!atomic_compare_exchange_strong(&channel->position, &full, position_at_start(chunk))) {
        chunk_give_back(shared, chunk); /* a signal handler was quicker */
        return true;
    }
    uint64_t taken = channel->chunks_taken++;
    if (chunk_is_large(chunk) != holds_large)
        shared->large_owners += holds_large ? -1 : 1;
    if (channel->dropped) {
        mark(MARK_PAUSE, SINCE_LAST_EVENT);
        mark(MARK_LOST, atomic_exchange(&channel->dropped, 0));
    } else if (waiting_since) {
        mark(MARK_PAUSE, read_cycles() - waiting_since);
    }
    if (chunk_is_large(chunk) && taken % CHUNKS_PER_COST_SAMPLE == SMALL_CHUNKS_FIRST)
        sample_cost();
    return true;
}

bool agent_refill(void)
{
    return refill(false);
}

bool refill_for_vital_mark(void)
{
    return refill(true);
}
