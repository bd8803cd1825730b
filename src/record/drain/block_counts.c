#include "record/drain/block_counts.h"

#include "source/modules/blocks.h"
#include "source/modules/lister.h"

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

/* By block: the arrivals that are counted as edges too. */
static uint64_t *count_arriving_edges(const struct block_tally *tally)
{
    uint64_t *edges = allocate(tally->count, sizeof *edges);
    for (size_t i = 0; i < tally->count; i++) {
        for (enum block_counter way = COUNTER_OF_NEXT; way <= COUNTER_OF_TARGET; way++) {
            uint32_t to = way == COUNTER_OF_NEXT ? tally->blocks[i].next : tally->blocks[i].target;
            if (to != NO_INDEX && tally->blocks[to - tally->first].flags & BLOCK_EDGES_ARRIVE)
                edges[to - tally->first] += counter(tally, i, way);
        }
    }
    return edges;
}

/* An arrival tells no edge, but often only one can lead there. */
static void add_arrivals(const struct block_tally *tally, buffer *bytes)
{
    auto_free uint64_t *edges = count_arriving_edges(tally);
    size_t jumps = 0, jump = 0;
    for (size_t i = 0; i < tally->count; i++) {
        if (tally->blocks[i].last_kind == INSN_JUMP_INDIRECT) {
            jumps++;
            jump = i;
        }
    }
    for (size_t i = 0; i < tally->count; i++) {
        uint64_t arrivals = counter(tally, i, COUNTER_OF_ARRIVALS);
        arrivals -= MIN(arrivals, edges[i]);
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

static void write_function(struct nesting *nesting, const struct module *module,
                           const struct block_tally *tally)
{
    struct trace_writer *writer = nesting->encoder.writer;
    auto_vector buffer bytes = {0};
    add_arrivals(tally, &bytes);
    add_edges(tally, &bytes);
    if (!bytes.count)
        return;
    uint32_t function = tally->blocks->function;
    uint32_t id = nesting_symbol_of(nesting, module->first_function + function) - EVENT_ENTER;
    struct block_graph graph = {.function = id};
    block_graph_from_plan(&module->plan, &module->image, function, &graph);
    write_block_graph(writer, &graph);
    block_graph_free(&graph);
    trace_write_attachment(writer, &(struct trace_attachment){ATTACHMENT_BLOCK_COUNTS, id, 0,
                                                              bytes.items, bytes.count});
}

void block_counts_write(struct nesting *nesting, struct modules *modules)
{
    if (!nesting->block_counts.count)
        return;
    auto_free uint64_t *counters =
        allocate((size_t)modules->block_count * COUNTERS_PER_BLOCK, sizeof *counters);
    for (size_t i = 0; i < (size_t)modules->block_count * COUNTERS_PER_BLOCK; i++) {
        const uint64_t *count = map_find(&nesting->block_counts, FIRST_BLOCK_COUNTER + i);
        counters[i] = count ? *count : 0;
    }
    vector_each (item, &modules->all) {
        const struct module *module = *item;
        for (struct block_tally tally = {0}; tally.first < module->plan.blocks.count;
             tally.first += tally.count) {
            tally.blocks = plan_blocks_of(
                &module->plan, module->plan.blocks.items[tally.first].function, &tally.count);
            tally.counters =
                counters + ((size_t)module->first_block + tally.first) * COUNTERS_PER_BLOCK;
            write_function(nesting, module, &tally);
        }
    }
}
