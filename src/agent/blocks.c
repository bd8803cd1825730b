/* The rare cases of the probes in blocks.h. */
#include "agent/agent.h"

void agent_on_count(uint32_t number)
{
    if (agent_settings.is_recording)
        counters_of(shared_memory())->totals[number]++;
}

/* A thread's own counter starts at its first use, so that the others take no memory. */
void agent_on_uncounted(uint32_t offset)
{
    struct slot *slot = current_slot();
    agent_on_count(counter_number(offset));
    if (slot == &agent_no_slot || !slot_is_roomy(slot - shared_memory()->slots))
        return;
    _Atomic int64_t *counter = (_Atomic int64_t *)((char *)slot + offset);
    int64_t seen = *counter;
    if (seen <= 0)
        atomic_compare_exchange_strong(counter, &seen, OWN_COUNTER_START);
}

static bool has_trails(void)
{
    return agent_settings.is_recording && shared_memory()->probes_blocks &&
           !shared_memory()->only_counts;
}

void trail_send(void)
{
    if (has_trails() && slot_has_trail(current_slot()))
        agent_send_trail();
}

void trail_clear(struct slot *slot)
{
    slot->trail = TRAIL_EMPTY;
    slot->origin = 0;
}

void trail_lose(void)
{
    if (has_trails())
        current_slot()->origin = ORIGIN_LOST;
}
