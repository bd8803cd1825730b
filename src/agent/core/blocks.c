/* The rare cases of the probes in blocks.h. */
#include "agent/core/agent.h"

static bool has_block_logs(void)
{
    return agent_settings.is_recording && shared_memory()->logs_blocks;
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
