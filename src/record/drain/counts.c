#include "record/drain/counts.h"

#include "source/modules/blocks.h"
#include "source/modules/lister.h"

void counts_prepare(struct shared *shared)
{
    shared->only_counts = true;
    shared->free_channels.never_used = FIRST_CROWDED_CHANNEL - 1;
    for (uint32_t channel = FIRST_CROWDED_CHANNEL; channel; channel--)
        if (channel_is_roomy(channel))
            free_list_give(&shared->free_channels, shared->channel_links, channel);
}

/* A thread's own counter is in use only if the total is, as the first count goes there. */
static uint64_t *add_up(struct shared *shared, uint32_t count)
{
    uint64_t *counts = allocate(count, sizeof *counts);
    for (uint32_t i = 0; i < count; i++)
        counts[i] = counters_of(shared)->totals[i];
    for (uint32_t channel = 0; channel < FIRST_CROWDED_CHANNEL; channel += ROOMY_CHANNEL_SPACING) {
        if (!channel_is_roomy(channel) || !shared->channels[channel].self)
            continue;
        for (uint32_t i = 0; i < MIN(count, OWN_COUNTERS); i++) {
            const char *own = (const char *)&shared->channels[channel] + counter_offset(i);
            int64_t left = counts[i] ? *(const _Atomic int64_t *)own : 0;
            counts[i] += left > 0 ? OWN_COUNTER_START - left : 0;
        }
    }
    return counts;
}

struct block_tally {
    const struct plan_block *blocks;
    size_t count;
    uint32_t first;           /* the index of its first block in the plan */
    const uint64_t *counters; /* of that block */
};

static uint64_t counter(const struct block_tally *tally, size_t block, enum block_counter which)
{
    return tally->counters[block * COUNTERS_PER_BLOCK + which];
}

static void add_count(buffer *bytes, uint32_t from, uint32_t to, uint64_t count)
{
    if (count)
        block_count_write(bytes, (struct block_count){from, to, count});
}

/* An arrival tells no edge, but often only one can lead there. */
static void add_arrivals(const struct block_tally *tally, buffer *bytes)
{
    size_t jumps = 0, jump = 0;
    for (size_t i = 0; i < tally->count; i++) {
        if (tally->blocks[i].last_kind == INSN_JUMP_INDIRECT) {
            jumps++;
            jump = i;
        }
    }
    for (size_t i = 0; i < tally->count; i++) {
        uint64_t arrivals = counter(tally, i, COUNTER_OF_ARRIVALS);
        bool is_case = tally->blocks[i].flags & BLOCK_IS_CASE;
        bool is_return = i && insn_is_call(tally->blocks[i - 1].last_kind) &&
                         tally->blocks[i - 1].next == tally->first + i;
        add_count(bytes, NO_BLOCK, i, arrivals);
        if (is_case ? jumps == 1 && !is_return : is_return)
            add_count(bytes, is_case ? jump : i - 1, i, arrivals);
    }
}

static void add_edges(const struct block_tally *tally, buffer *bytes)
{
    for (size_t i = 0; i < tally->count; i++) {
        for (enum block_counter way = COUNTER_OF_NEXT; way <= COUNTER_OF_TARGET; way++) {
            uint32_t to = way == COUNTER_OF_NEXT ? tally->blocks[i].next : tally->blocks[i].target;
            if (to == NO_INDEX)
                continue;
            add_count(bytes, NO_BLOCK, to - tally->first, counter(tally, i, way));
            add_count(bytes, i, to - tally->first, counter(tally, i, way));
        }
    }
}

static uint64_t write_function(struct nesting *nesting, const struct module *module,
                               uint32_t function, const uint64_t *counters)
{
    const struct plan *plan = &module->plan;
    struct trace_writer *writer = nesting->encoder.writer;
    uint64_t calls = counters[counter_of_function(plan, function)];
    auto_vector buffer bytes = {0};
    struct block_tally tally = {0};
    if ((tally.blocks = plan_blocks_of(plan, function, &tally.count))) {
        tally.first = tally.blocks - plan->blocks.items;
        tally.counters = counters + (size_t)tally.first * COUNTERS_PER_BLOCK;
        add_arrivals(&tally, &bytes);
        add_edges(&tally, &bytes);
    }
    if (!calls && !bytes.count)
        return 0;
    uint32_t id = nesting_symbol_of(nesting, module->first_function + function) - EVENT_ENTER;
    trace_write_attachment(writer,
                           &(struct trace_attachment){ATTACHMENT_CALLS, id, calls, NULL, 0});
    if (bytes.count) {
        struct block_graph graph = {.function = id};
        block_graph_from_plan(plan, &module->image, function, &graph);
        write_block_graph(writer, &graph);
        block_graph_free(&graph);
        trace_write_attachment(writer, &(struct trace_attachment){ATTACHMENT_BLOCK_COUNTS, id, 0,
                                                                  bytes.items, bytes.count});
    }
    return calls;
}

uint64_t counts_write(struct nesting *nesting, struct modules *modules, struct shared *shared)
{
    if (!modules->filter->only_counts)
        return 0;
    auto_free uint64_t *counts = add_up(shared, modules->next_numbers.first_counter);
    uint64_t calls = 0;
    vector_each (module, &modules->all)
        for (uint32_t i = 0; i < (*module)->plan.functions.count; i++)
            calls += write_function(nesting, *module, i, counts + (*module)->numbers.first_counter);
    return calls;
}
