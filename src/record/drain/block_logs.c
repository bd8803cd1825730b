/* A block log ends at every call and indirect jump. Where no other event came between two, the
 * second's origin becomes an outcome of the first's last block, and both go into one payload. */
#include "record/drain/block_logs.h"

#include "agent/blocks.h"
#include "record/drain/jumps.h"
#include "source/modules/blocks.h"
#include "source/modules/lister.h"

#define WORD_BITS 63
#define NO_FUNCTION UINT32_MAX

struct __attribute__((packed)) block_log {
    uint64_t bits;
    uint32_t origin, site;
};

struct gatherer {
    struct nesting *nesting;
    struct nested_thread *thread;
    uint32_t function; /* of the payload, or NO_FUNCTION if none is begun */
    uint32_t last;     /* the block that it has got to, or 0 */
    uint64_t word;
    unsigned used;
};

void block_logs_free(struct block_logs *block_logs)
{
    vector_free(&block_logs->blocks);
    vector_free(&block_logs->bytes);
}

static struct module *module_with_block(struct modules *modules, uint32_t index)
{
    struct module *found = NULL;
    pthread_mutex_lock(&modules->lock);
    vector_each (module, &modules->all)
        if (index - (*module)->first_block < (*module)->plan.blocks.count)
            found = *module;
    pthread_mutex_unlock(&modules->lock);
    return found;
}

static void learn_graph(struct block_logs *block_logs, const struct block_graph *graph,
                        uint32_t first)
{
    if (block_logs->blocks.count < first + graph->blocks.count)
        vector_resize(&block_logs->blocks, first + graph->blocks.count);
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct basic_block *block = &graph->blocks.items[i];
        struct known_block *known = &block_logs->blocks.items[first + i];
        *known = (struct known_block){.first = first, .function = graph->function};
        if (block->choice == CHOICE_ANY)
            known->index_bits = 64 - __builtin_clzll(graph->blocks.count);
        for (size_t k = 0; block->choice == CHOICE_LISTED && k < block->successor_count; k++) {
            uint32_t to = graph->successors.items[block->first_successor + k];
            known->successors[k] = to == NO_BLOCK ? 0 : first + to;
        }
    }
}

/* Describes the function at its first block. */
static bool introduce(struct nesting *nesting, uint32_t number)
{
    const struct module *module = module_with_block(nesting->block_logs.modules, number - 1);
    if (!module)
        return false;
    const struct plan *plan = &module->plan;
    uint32_t function = plan->blocks.items[number - 1 - module->first_block].function;
    size_t count;
    size_t first = plan_blocks_of(plan, function, &count) - plan->blocks.items;
    struct block_graph graph = {
        .function = nesting_symbol_of(nesting, module->first_function + function) - EVENT_ENTER};
    block_graph_from_plan(plan, &module->image, function, &graph);
    write_block_graph(nesting->encoder.writer, &graph);
    learn_graph(&nesting->block_logs, &graph, module->first_block + first + 1);
    block_graph_free(&graph);
    return true;
}

static inline bool is_known(struct nesting *nesting, uint32_t number)
{
    const struct block_logs *block_logs = &nesting->block_logs;
    return likely(number < block_logs->blocks.count && block_logs->blocks.items[number].first) ||
           (number && introduce(nesting, number));
}

static inline void end_word(struct gatherer *gatherer)
{
    if (gatherer->used)
        vector_append(&gatherer->nesting->block_logs.bytes, &gatherer->word, sizeof gatherer->word);
    gatherer->word = 1;
    gatherer->used = 0;
}

static inline void add_bits(struct gatherer *gatherer, uint64_t bits, unsigned count)
{
    if (gatherer->used + count > WORD_BITS)
        end_word(gatherer);
    gatherer->word = gatherer->word << count | bits;
    gatherer->used += count;
}

static void end_payload(struct gatherer *gatherer)
{
    struct nesting *nesting = gatherer->nesting;
    if (gatherer->function == NO_FUNCTION)
        return;
    end_word(gatherer);
    thread_enter_lane(nesting, gatherer->thread);
    encoder_add_payload(&nesting->encoder,
                        &(struct payload){.type = PAYLOAD_BLOCKS,
                                          .number = gatherer->function,
                                          .bytes = nesting->block_logs.bytes.items,
                                          .size = nesting->block_logs.bytes.count},
                        gatherer->thread->now);
    gatherer->function = NO_FUNCTION;
    gatherer->last = 0;
}

static void begin_payload(struct gatherer *gatherer, uint32_t function, uint32_t start)
{
    buffer *bytes = &gatherer->nesting->block_logs.bytes;
    end_payload(gatherer);
    gatherer->function = function;
    bytes->count = 0;
    blocks_add_header(bytes, BLOCKS_BITS, start);
}

static inline void arrive(struct gatherer *gatherer, uint32_t number)
{
    const struct known_block *blocks = gatherer->nesting->block_logs.blocks.items;
    const struct known_block *from = &blocks[gatherer->last], *to = &blocks[number];
    if (from->index_bits && from->first == to->first)
        add_bits(gatherer, number - to->first, from->index_bits);
    else if (from->successors[0] == number || from->successors[1] == number)
        add_bits(gatherer, from->successors[0] != number, 1);
    else
        begin_payload(gatherer, to->function, number - to->first);
}

/* For bits that come with no block at all, as between two signals. */
static uint32_t innermost_function(const struct stack *stack)
{
    const struct stack_frame *frame = vector_last(&stack->frames);
    return frame->symbol == FRAME_OF_NO_CALL ? NO_FUNCTION : frame->symbol - EVENT_ENTER;
}

/* False if its blocks can't be told. */
static inline bool take_block_log(struct gatherer *gatherer, struct block_log block_log)
{
    struct nesting *nesting = gatherer->nesting;
    uint32_t last = block_log.site >> SITE_KIND_BITS;
    unsigned count = 63 - __builtin_clzll(~block_log.bits | 1);
    if ((last && !is_known(nesting, last)) ||
        (block_log.origin && !is_known(nesting, block_log.origin)))
        return false;
    if (block_log.origin) {
        arrive(gatherer, block_log.origin);
    } else if (gatherer->function == NO_FUNCTION) {
        uint32_t function = last ? nesting->block_logs.blocks.items[last].function
                                 : innermost_function(gatherer->thread->stack);
        if (!count || function == NO_FUNCTION)
            return !count;
        begin_payload(gatherer, function, NO_BLOCK);
        /* A reader may lack what came before, as after an attach or a flight recorder's gap. So the
         * last edge is told by where it leads. */
        if (last) {
            add_bits(gatherer, (~block_log.bits & ((1ULL << count) - 1)) >> 1, count - 1);
            begin_payload(gatherer, function, last - nesting->block_logs.blocks.items[last].first);
            gatherer->last = last;
            return true;
        }
    }
    add_bits(gatherer, ~block_log.bits & ((1ULL << count) - 1), count);
    gatherer->last = last;
    return true;
}

size_t block_logs_take(struct nesting *nesting, struct nested_thread *thread,
                       const struct raw_event *events, size_t count)
{
    struct gatherer gatherer = {nesting, thread, NO_FUNCTION, .word = 1};
    size_t taken = 0;
    do {
        struct block_log block_log;
        __builtin_prefetch(events + taken + EVENTS_AHEAD);
        memcpy(&block_log, &events[taken++], sizeof block_log);
        if (unlikely(!take_block_log(&gatherer, block_log))) {
            end_payload(&gatherer);
            nesting_note_lost(nesting, thread, 1);
        }
    } while (taken < count && event_is_block_log(&events[taken]));
    end_payload(&gatherer);
    return taken;
}

void block_logs_take_unsent(struct nesting *nesting, struct nested_thread *thread,
                            const struct shared *shared, uint32_t channel_number, uint32_t chunk,
                            uint32_t size)
{
    const struct channel *channel = &shared->channels[channel_number];
    struct block_log block_log = {channel->block_log, channel->origin, SITE_OF_UNKNOWN_BLOCK_LOG};
    if (!shared->probes_blocks || !channel_has_block_log(channel) ||
        (chunk &&
         channel->position != (((uint64_t)chunk_end(chunk) << 32) | (size - chunk_size(chunk)))))
        return;
    /* The thread may have died between sending its block log and emptying it. */
    struct block_log sent = {0};
    if (chunk && size >= sizeof sent)
        memcpy(&sent,
               (const char *)shared + chunk_end(chunk) - chunk_size(chunk) + size - sizeof sent,
               sizeof sent);
    if (sent.site % (1 << SITE_KIND_BITS) == SITE_BLOCK_LOG && sent.bits == block_log.bits &&
        (sent.origin == block_log.origin || !block_log.origin))
        return;
    struct raw_event event;
    memcpy(&event, &block_log, sizeof event);
    block_logs_take(nesting, thread, &event, 1);
}
