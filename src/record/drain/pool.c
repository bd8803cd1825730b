#include "record/drain/pool.h"

#include "base/parallel.h"
#include "record/drain/reading.h"
#include "sys/clock.h"
#include "target/shared_memory.h"

/* Time for each to fill several blocks. The drain's other duties wait that long. */
#define SHIFT_NS 8000000
#define IDLE_NAP_NS 50000

struct pool {
    pthread_mutex_t turn;
    size_t most_hands;
    VECTOR(struct encoder) encoders;
    /* Of a shift. */
    struct tasks *tasks;
    size_t claimed; /* of the live tasks */
    uint64_t end_ns;
};

struct pool *pool_new(void)
{
    struct pool *pool = allocate(1, sizeof *pool);
    /* A turn is shorter than a sleep. */
    *pool = (struct pool){.turn = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                          .most_hands = parallel_workers()};
    return pool;
}

void pool_free(struct pool *pool)
{
    vector_each (encoder, &pool->encoders)
        encoder_free(encoder);
    vector_free(&pool->encoders);
    free(pool);
}

static void rest(struct tasks *tasks)
{
    struct encoder own = nesting_pass_turn(&tasks->nesting);
    reading_rest(tasks->shared, tasks->shared->hungry, IDLE_NAP_NS);
    nesting_await_turn(&tasks->nesting, &own);
}

/* Each pass claims threads until one has events, so whoever has least to do gets most. */
static void work(void *context, size_t hand)
{
    struct pool *pool = context;
    struct tasks *tasks = pool->tasks;
    auto_vector VECTOR(struct task *) own = {0};
    nesting_await_turn(&tasks->nesting, &pool->encoders.items[hand]);
    while (!tasks->has_met_special && monotonic_ns() < pool->end_ns) {
        uint64_t events = 0, claimed_events = 0;
        vector_each (task, &own)
            events += reading_take_task(tasks, *task);
        while (claimed_events < BUSY_EVENTS && pool->claimed < tasks->live.count) {
            vector_push(&own, tasks->live.items[pool->claimed++]);
            claimed_events += reading_take_task(tasks, *vector_last(&own));
        }
        if (events + claimed_events < BUSY_EVENTS)
            rest(tasks);
    }
    reading_flush(&tasks->nesting);
    pool->encoders.items[hand] = nesting_pass_turn(&tasks->nesting);
}

void pool_help(struct pool *pool, struct tasks *tasks)
{
    struct nesting *nesting = &tasks->nesting;
    size_t hands = MIN(tasks->busy_count, pool->most_hands);
    if (hands < 2 || tasks->limited_flight || tasks->has_met_special)
        return;
    encoder_flush(&nesting->encoder);
    struct encoder lone = nesting->encoder;
    for (size_t hand = 0; hand < hands; hand++) {
        if (hand == pool->encoders.count) {
            vector_resize(&pool->encoders, hand + 1);
            encoder_init(&pool->encoders.items[hand], lone.writer);
        }
        pool->encoders.items[hand].keeps_in = lone.keeps_in;
    }
    pool->tasks = tasks;
    pool->claimed = 0;
    pool->end_ns = monotonic_ns() + SHIFT_NS;
    nesting->turn = &pool->turn;
    parallel_for(hands, work, pool);
    nesting->turn = NULL;
    vector_each (encoder, &pool->encoders) {
        lone.all_calls += encoder->all_calls;
        lone.all_lost_events += encoder->all_lost_events;
        encoder->all_calls = encoder->all_lost_events = 0;
    }
    nesting->encoder = lone;
}
