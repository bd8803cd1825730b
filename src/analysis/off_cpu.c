#include "analysis/off_cpu.h"

void ledger_charge(off_cpu_ledger *ledger, struct off_cpu_entry charge)
{
    if (!charge.depth)
        return;
    if (ledger_depth(ledger) != charge.depth)
        vector_push(ledger, (struct off_cpu_entry){.depth = charge.depth});
    off_cpu_add(&vector_last(ledger)->ticks, charge.ticks);
    vector_last(ledger)->probe_ns += charge.probe_ns;
    vector_last(ledger)->probe_samples += charge.probe_samples;
}

struct off_cpu_entry ledger_close(off_cpu_ledger *ledger, size_t depth)
{
    if (!ledger->count || ledger_depth(ledger) != depth)
        return (struct off_cpu_entry){0};
    struct off_cpu_entry entry = vector_pop(ledger);
    entry.depth--;
    ledger_charge(ledger, entry);
    return entry;
}
