#include "source/samples/ledger.h"

/* The longest tick of a kernel. */
#define LONGEST_UNTOLD_NS 10000000

/* One that is like the one before joins it. */
static void add_wait(struct ledger *ledger, struct look look)
{
    look_list *settled = &ledger->settled;
    look.is_waiting = true;
    if (settled->count && vector_last(settled)->is_waiting &&
        vector_last(settled)->where == look.where)
        look.span_ns += vector_pop(settled).span_ns;
    vector_push(settled, look);
}

/* The open looks from `first` up to `end` saw the run. */
static void settle(struct ledger *ledger, size_t first, size_t end, uint64_t cpu_ns)
{
    const struct look *looks = ledger->open.items;
    ledger->carried_ns += cpu_ns;
    for (size_t i = 0; i < ledger->open.count; i++) {
        struct look look = looks[i];
        if (i < first || i >= end) {
            /* A run that no look has met was within its span. */
            look.span_ns -=
                i + 1 == ledger->open.count && first == end ? MIN(cpu_ns, look.span_ns) : 0;
            add_wait(ledger, look);
            continue;
        }
        look.span_ns = ledger->carried_ns / (end - i);
        ledger->carried_ns -= look.span_ns;
        vector_push(&ledger->settled, look);
    }
    ledger->open.count = 0;
}

void ledger_settle_run(struct ledger *ledger, uint64_t cpu_ns, bool is_runnable)
{
    const struct look *last = vector_last(&ledger->open);
    uint64_t end_ns = last->ns - last->span_ns / 2;
    size_t first = ledger->open.count - 1;
    while (first && ledger->open.items[first - 1].ns + cpu_ns > end_ns)
        first--;
    settle(ledger, first, ledger->open.count - !is_runnable, cpu_ns);
}

void ledger_settle_wait(struct ledger *ledger)
{
    settle(ledger, 0, 0, 0);
}

/* It was running at its end, and at least since its word first changed. */
uint64_t ledger_settle_end(struct ledger *ledger, bool was_runnable)
{
    const struct look *looks = ledger->open.items;
    size_t first = 0, count = ledger->open.count;
    while (first < count && ((!was_runnable && looks[first].where == looks->where) ||
                             looks[count - 1].ns - looks[first].ns > LONGEST_UNTOLD_NS))
        first++;
    uint64_t cpu_ns = 0;
    for (size_t i = first; i < count; i++)
        cpu_ns += looks[i].span_ns;
    cpu_ns = MIN(cpu_ns, LONGEST_UNTOLD_NS);
    settle(ledger, first, count, cpu_ns);
    return cpu_ns;
}

void ledger_free(struct ledger *ledger)
{
    vector_free(&ledger->open);
    vector_free(&ledger->settled);
}
