/* The rare cases of the probes in blocks.h. */
#include "agent/core/agent.h"

void agent_on_count(uint32_t number)
{
    if (agent_settings.is_recording)
        counters_of(shared_memory())->totals[number]++;
}

/* A thread's own counter starts at its first use, so that the others take no memory. */
void agent_on_uncounted(uint32_t offset)
{
    struct channel *channel = current_channel();
    agent_on_count(counter_number(offset));
    if (channel == &agent_no_channel || !channel_is_roomy(channel - shared_memory()->channels))
        return;
    _Atomic int64_t *counter = (_Atomic int64_t *)((char *)channel + offset);
    int64_t seen = *counter;
    if (seen <= 0)
        atomic_compare_exchange_strong(counter, &seen, OWN_COUNTER_START);
}

static bool has_block_logs(void)
{
    return agent_settings.is_recording && shared_memory()->probes_blocks &&
           !shared_memory()->only_counts;
}

void block_log_send(void)
{
    if (has_block_logs() && channel_has_block_log(current_channel()))
        agent_send_block_log();
}

void block_log_clear(struct channel *channel)
{
    channel->block_log = BLOCK_LOG_EMPTY;
    channel->origin = 0;
}

void block_log_lose(void)
{
    if (has_block_logs())
        current_channel()->origin = ORIGIN_LOST;
}
