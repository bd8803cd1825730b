#include "analysis/off_cpu.h"

void ledger_charge(off_cpu_ledger *ledger, size_t depth, struct off_cpu ticks)
{
    if (!depth)
        return;
    if (ledger_depth(ledger) != depth)
        vector_push(ledger, (struct off_cpu_entry){.depth = depth});
    off_cpu_add(&vector_last(ledger)->ticks, ticks);
}

struct off_cpu ledger_close(off_cpu_ledger *ledger, size_t depth)
{
    if (!ledger->count || ledger_depth(ledger) != depth)
        return (struct off_cpu){0};
    struct off_cpu ticks = vector_pop(ledger).ticks;
    ledger_charge(ledger, depth - 1, ticks);
    return ticks;
}
