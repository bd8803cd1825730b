#include "record/drain/hottest.h"

struct open_call {
    uint32_t id;
    uint64_t tick;
};

static void count_run(const struct encoder *encoder, size_t first, size_t end, hot_list *by_id)
{
    auto_vector VECTOR(struct open_call) open = {0};
    uint64_t tick = 0;
    for (size_t i = first; i < end; i++) {
        unsigned symbol = encoder->symbols[i];
        tick += encoder->deltas[i];
        if (symbol >= EVENT_ENTER) {
            uint32_t id = symbol - EVENT_ENTER;
            if (by_id->count <= id)
                vector_resize(by_id, id + 1);
            by_id->items[id].calls++;
            vector_push(&open, (struct open_call){id, tick});
        } else if ((symbol <= EVENT_CUT || symbol == EVENT_AT_ONCE) && open.count) {
            struct open_call call = vector_pop(&open);
            by_id->items[call.id].returns++;
            by_id->items[call.id].ticks += tick - call.tick;
        } else if (symbol == EVENT_ENTER_WIDE || symbol == EVENT_INHERIT) {
            open.count = 0;
        }
    }
}

static double worth_muting(const struct hot_function *function)
{
    return (double)function->calls * function->returns /
           (double)(function->ticks + function->calls);
}

static int by_worth(const void *a, const void *b)
{
    return COMPARE(worth_muting(b), worth_muting(a));
}

uint64_t hottest_find(const struct encoder *encoder, size_t events, hot_list *functions)
{
    auto_vector hot_list by_id = {0};
    size_t limit = encoder->count - MIN(events, encoder->count), first = encoder->run_first;
    for (size_t run = encoder->runs.count, end = encoder->count; run-- && end > limit;) {
        count_run(encoder, MAX(first, limit), end, &by_id);
        end = first;
        first -= run ? encoder->runs.items[run - 1].events : 0;
    }
    uint64_t calls = 0;
    vector_each (function, &by_id) {
        function->id = function - by_id.items;
        calls += function->calls;
        if (function->calls)
            vector_push(functions, *function);
    }
    vector_sort(functions, by_worth);
    return calls;
}
