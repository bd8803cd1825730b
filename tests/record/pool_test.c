#include <sched.h>

#include "analysis/profile.h"
#include "record/drain/pool.h"
#include "record/drain/reading.h"
#include "support/recording.h"
#include "support/test.h"

enum {
    THREADS = 6,
    CHUNKS_EACH = 40,
    FUNCTIONS = 500,
    EVENTS_EACH = CHUNKS_EACH * BUSY_EVENTS,
};

struct fixture {
    struct recording recording;
    struct tasks tasks;
    uint64_t calls[FUNCTIONS];
    uint32_t numbers[FUNCTIONS]; /* by id */
};

static bool introduce(void *context, uint32_t number, uint32_t id)
{
    struct fixture *fixture = context;
    fixture->numbers[id] = number;
    return recording_add_function(&fixture->recording, "f") == id;
}

/* Random calls, with more functions as it goes on, and now and then a long gap. */
static void fill_chunks(struct fixture *fixture, uint32_t channel, uint32_t special_at)
{
    struct shared *shared = fixture->tasks.shared;
    uint64_t seed = channel, cycles = 1, depth = 0;
    uint32_t chunk = SMALL_CHUNK_COUNT + (channel - 1) * CHUNKS_EACH + 1;
    struct raw_event *events = (void *)((char *)shared + chunk_end(chunk) - LARGE_CHUNK_SIZE);
    for (uint32_t i = 0; i < EVENTS_EACH; i++) {
        uint32_t function = random_below(&seed, (uint64_t)i * FUNCTIONS / EVENTS_EACH + 1);
        bool enters = !depth || (depth < 20 && random_below(&seed, 2));
        uint32_t site = i == special_at ? SITE(SITE_MARK, MARK_PROCESS_EXIT)
                                        : SITE(enters ? SITE_ENTER : SITE_EXIT, function);
        uint64_t stack = 0x10000 - 16 * (depth + enters);
        if (i != special_at) {
            fixture->calls[function] += enters;
            depth += enters ? 1 : -1;
        }
        cycles += random_below(&seed, 1000) ? 1 : 1000;
        events[i] = (struct raw_event){stack, cycles & 0xffff, cycles >> 16, site};
    }
    for (uint32_t last = chunk + CHUNKS_EACH - 1; chunk < last; chunk++)
        shared->chunk_links[chunk + 1] = chunk;
    shared->channels[channel].position = (uint64_t)chunk_end(chunk) << 32;
}

static int processors_allowed(void)
{
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    return CPU_COUNT(&allowed);
}

static void assert_drains_whole(uint32_t special_at)
{
    if (processors_allowed() < 2)
        skip_because("a pool needs two processors");
    auto_free struct fixture *fixture = allocate(1, sizeof *fixture);
    struct tasks *tasks = &fixture->tasks;
    static const source_list no_sources;
    auto_free char *memory = allocate(1, sizeof(struct shared) + _Alignof(struct shared));
    fixture->recording = recording_start();
    *tasks =
        (struct tasks){.shared = (void *)ALIGN_UP((uintptr_t)memory, _Alignof(struct shared)),
                       .sources = &no_sources,
                       .channel_is_live = allocate(CHANNEL_COUNT + 1, sizeof(bool)),
                       .nesting = {.timebase = {.cycles_per_tick = 1, .reciprocal = UINT64_MAX},
                                   .introduce = introduce,
                                   .context = fixture}};
    encoder_init(&tasks->nesting.encoder, fixture->recording.writer);
    for (uint32_t channel = 1; channel <= THREADS; channel++) {
        tasks_add_program(tasks, (int)channel, channel, 0);
        fill_chunks(fixture, channel, channel == THREADS ? special_at : EVENTS_EACH);
    }

    struct pool *pool = pool_new();
    for (tasks->busy_count = THREADS; !tasks->nesting.encoder.all_calls ||
                                      (special_at < EVENTS_EACH && !tasks->has_met_special);)
        pool_help(pool, tasks);
    pool_free(pool);
    assert_int_equal((*vector_last(&tasks->processes))->end_tick, 0);
    vector_each (process, &tasks->processes)
        (*process)->is_over = true;
    reading_take_all(tasks, UINT64_MAX);
    tasks_read(tasks);
    encoder_flush(&tasks->nesting.encoder);
    uint64_t all_calls = tasks->nesting.encoder.all_calls;
    tasks_free(tasks);
    recording_finish(&fixture->recording);

    auto_trace struct trace *trace = recording_open(&fixture->recording);
    struct profile profile;
    assert_succeeds(profile_build(trace, &SELECT_ALL, NULL, &profile));
    assert_false(trace->damaged);
    assert_int_equal(profile.calls, all_calls);
    assert_int_equal(profile.functions.count, FUNCTIONS);
    vector_each (row, &profile.functions) {
        assert_int_equal(row->calls, fixture->calls[fixture->numbers[row->function]]);
        assert_int_equal(row->inferred_ends, 0);
    }
    profile_free(&profile);
    recording_free(&fixture->recording);
}

TEST(a_pool_writes_each_threads_calls_once_and_in_order)
{
    assert_drains_whole(EVENTS_EACH);
}

TEST(a_pool_leaves_an_event_that_concerns_other_threads)
{
    assert_drains_whole(EVENTS_EACH / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_writes_each_threads_calls_once_and_in_order),
        cmocka_unit_test(a_pool_leaves_an_event_that_concerns_other_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
