#include "record/drain/crew.h"

#include "base/parallel.h"
#include "os/shared_memory.h"
#include "record/drain/reading.h"

/* Time for each to fill several blocks. The drain's other duties wait that long. */
#define SHIFT_NS 8000000
#define IDLE_NAP_NS 50000

struct crew {
    pthread_mutex_t turn;
    size_t most_hands;
    VECTOR(struct encoder) encoders;
    /* Of a shift. */
    struct tasks *tasks;
    size_t claimed; /* of the live tasks */
    uint64_t end_ns;
};

struct crew *crew_new(void)
{
    struct crew *crew = allocate(1, sizeof *crew);
    /* A turn is shorter than a sleep. */
    *crew = (struct crew){.turn = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                          .most_hands = parallel_workers()};
    return crew;
}

void crew_free(struct crew *crew)
{
    vector_each (encoder, &crew->encoders)
        encoder_free(encoder);
    vector_free(&crew->encoders);
    free(crew);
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
    struct crew *crew = context;
    struct tasks *tasks = crew->tasks;
    auto_vector VECTOR(struct task *) own = {0};
    nesting_await_turn(&tasks->nesting, &crew->encoders.items[hand]);
    while (!tasks->has_met_special && monotonic_ns() < crew->end_ns) {
        uint64_t events = 0, claimed_events = 0;
        vector_each (task, &own)
            events += reading_take_task(tasks, *task);
        while (claimed_events < BUSY_EVENTS && crew->claimed < tasks->live.count) {
            vector_push(&own, tasks->live.items[crew->claimed++]);
            claimed_events += reading_take_task(tasks, *vector_last(&own));
        }
        if (events + claimed_events < BUSY_EVENTS)
            rest(tasks);
    }
    reading_flush(&tasks->nesting);
    crew->encoders.items[hand] = nesting_pass_turn(&tasks->nesting);
}

void crew_help(struct crew *crew, struct tasks *tasks)
{
    struct nesting *nesting = &tasks->nesting;
    size_t hands = MIN(tasks->busy_count, crew->most_hands);
    if (hands < 2 || tasks->has_met_special)
        return;
    encoder_flush(&nesting->encoder);
    struct encoder lone = nesting->encoder;
    for (size_t hand = 0; hand < hands; hand++) {
        if (hand == crew->encoders.count) {
            vector_resize(&crew->encoders, hand + 1);
            encoder_init(&crew->encoders.items[hand], lone.writer);
        }
        crew->encoders.items[hand].keeps_in = lone.keeps_in;
    }
    crew->tasks = tasks;
    crew->claimed = 0;
    crew->end_ns = monotonic_ns() + SHIFT_NS;
    nesting->turn = &crew->turn;
    parallel_for(hands, work, crew);
    nesting->turn = NULL;
    vector_each (encoder, &crew->encoders) {
        lone.all_calls += encoder->all_calls;
        lone.all_lost_events += encoder->all_lost_events;
        encoder->all_calls = encoder->all_lost_events = 0;
    }
    nesting->encoder = lone;
}
