/* Here a cycle is a nanosecond, and the tests count in microseconds. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "record/drain/kernel_merge.h"
#include "support/test.h"

#define US 1000
#define TID 77
#define STACK 0x7ffd00000000
#define CYCLES_PER_TICK 8
#define SECOND_US 1000000

static struct fixture {
    int sink;
    struct modules modules;
    struct notes notes;
    source_list sources;
    struct kernel_totals totals;
    struct tasks tasks;
    struct process process;
    struct task task;
    VECTOR(struct raw_event) events;
} the;

static struct shared shared;

static bool introduce(void *context __attribute__((unused)),
                      uint32_t number __attribute__((unused)), uint32_t id __attribute__((unused)))
{
    return true;
}

static uint64_t tick_at(uint64_t us)
{
    return us * US / CYCLES_PER_TICK;
}

static void begin_task(struct task *task, uint64_t us)
{
    *task = (struct task){.process = &the.process, .channel = 1, .thread.idle = &the.process.idle};
    task->newest_chunk = 1;
    task->newest_size = RAW_EVENT_SIZE;
    nesting_begin(&the.tasks.nesting, &task->thread, NULL, tick_at(us));
    kernel_merge_prepare(&the.tasks, task);
}

static void end_task(struct task *task, uint64_t us)
{
    kernel_merge_end(&the.tasks, task, tick_at(us));
    if (task->thread.stack)
        nesting_end(&the.tasks.nesting, &task->thread, EVENT_CUT, true, tick_at(us));
}

static int set_up(void **state __attribute__((unused)))
{
    the = (struct fixture){.sink = open("/dev/null", O_WRONLY), .notes = NO_NOTES};
    static struct filter filter;
    modules_init(&the.modules, &filter, NULL, &the.notes);
    struct nesting *nesting = &the.tasks.nesting;
    encoder_init(&nesting->encoder, trace_writer_open(the.sink, &(struct trace_start){0}));
    nesting->timebase = (struct timebase){.cycles_per_tick = CYCLES_PER_TICK,
                                          .reciprocal = UINT64_MAX / CYCLES_PER_TICK + 1};
    nesting->introduce = introduce;
    the.tasks.shared = &shared;
    shared.channels[1].napped_at = 0;
    shared.channels[1].tid = TID;
    shared.channels[1].position = position_at_start(1) + RAW_EVENT_SIZE;
    the.tasks.kernel =
        kernel_feed_open(KERNEL_LEVEL_SWITCHES, false, &the.modules, &the.totals, &the.sources);
    the.tasks.kernel->latest = (struct clock_pair){0};
    the.tasks.kernel->cycles_per_ns = 1ULL << 32;
    begin_task(&the.task, 0);
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    end_task(&the.task, 0);
    the.sources.items[0]->close(the.sources.items[0], NULL);
    vector_free(&the.sources);
    note_list_free(&the.notes.list);
    uint64_t size;
    error_free(trace_writer_close(the.tasks.nesting.encoder.writer, &(struct trace_end){0}, &size));
    close(the.sink);
    nesting_free(&the.tasks.nesting);
    modules_free(&the.modules);
    vector_free(&the.events);
    return 0;
}

static void kernel(uint64_t us, enum kernel_record_kind kind, uint64_t number)
{
    kernel_feed_add(the.tasks.kernel,
                    &(struct kernel_record){kind, TID, us * US, .number = number});
}

static void event(uint64_t us, uint32_t site, uint64_t stack)
{
    vector_push(&the.events, (struct raw_event){stack, us * US & 0xffff, us * US >> 16, site});
}

static void enter(uint64_t us)
{
    event(us, SITE(SITE_ENTER, 0), STACK);
}

static void leave(uint64_t us)
{
    event(us, SITE(SITE_EXIT, 0), STACK);
}

static void read_at(uint64_t us)
{
    kernel_feed_poll(the.tasks.kernel);
    the.tasks.kernel->round_ns = us * US;
    the.tasks.kernel->is_sweeping = true;
    for (size_t at = 0; at < the.events.count;) {
        const struct raw_event *events = the.events.items + at;
        at += nesting_take(&the.tasks.nesting, &the.task.thread, events,
                           kernel_merge(&the.tasks, &the.task, events, the.events.count - at));
    }
    the.events.count = 0;
    kernel_merge_idle(&the.tasks, &the.task);
}

static char letter_of(unsigned symbol, struct cursor *operands)
{
    const uint64_t *own = map_find(&the.tasks.nesting.functions, 0);
    struct payload payload;
    if (symbol == EVENT_PAYLOAD && payload_read(operands, &payload))
        return payload.type < PAYLOAD_BLOCKED ? 'E' : "BPSKL"[payload.type - PAYLOAD_BLOCKED];
    if (symbol >= EVENT_ENTER)
        return own && symbol - EVENT_ENTER == *own ? 'f' : 's';
    return ")UIC??W"[symbol];
}

/* Each event is a letter and its time. `f` and `s` begin a call and a system call, which `)`, `I`
 * and `C` end: seen, inferred or cut. `B`, `P` and `S` are blocked, preempted and scheduled; `L` is
 * a loss, `E` the program's event, and `W` the end of a wait for the recorder. Last come the
 * samples, as `K`. */
static void assert_trace(const char *expected)
{
    const struct encoder *encoder = &the.tasks.nesting.encoder;
    struct cursor operands = cursor_over(encoder->operands.items, encoder->operands.count);
    struct cursor deltas = cursor_over(encoder->long_deltas.items, encoder->long_deltas.count);
    char text[512] = " ";
    size_t at = 0, length = 0;
    vector_each (run, &encoder->runs) {
        uint64_t tick = run->start;
        for (size_t end = run == vector_last(&encoder->runs) ? encoder->count : at + run->events;
             at < end; at++) {
            tick +=
                encoder->deltas[at] == DELTA_LONG ? cursor_varint(&deltas) : encoder->deltas[at];
            length += snprintf(text + length, sizeof text - length, " %c%lu",
                               letter_of(encoder->symbols[at], &operands),
                               (tick + 1) * CYCLES_PER_TICK / US);
        }
    }
    struct cursor times = cursor_over(encoder->samples.times.items, encoder->samples.times.count);
    for (uint64_t tick = 0; cursor_left(&times);) {
        tick += unzigzag(cursor_varint(&times));
        length += snprintf(text + length, sizeof text - length, " K%lu",
                           (tick + 1) * CYCLES_PER_TICK / US);
    }
    assert_string_equal(text + 1, expected);
}

TEST(records_stand_among_the_events_whichever_ring_they_came_from)
{
    for (uint64_t us = 100; us < 500; us += 100) {
        enter(us);
        leave(us + 50);
    }
    kernel(340, KERNEL_SCHEDULED, 1);
    kernel(345, KERNEL_RETURN, 0);
    kernel(310, KERNEL_CALL, 0);
    kernel(320, KERNEL_SAMPLE, 0);
    kernel(330, KERNEL_BLOCKED, 0);
    read_at(500);
    assert_trace("f100 )150 f200 )250 f300 s310 B330 S340 )345 )350 f400 )450 K320");
}

TEST(the_agents_own_calls_are_left_out)
{
    enter(100);
    kernel(110, KERNEL_OWN_CALL, 202);
    kernel(120, KERNEL_SAMPLE, 0);
    kernel(130, KERNEL_BLOCKED, 0);
    kernel(140, KERNEL_SCHEDULED, 0);
    kernel(150, KERNEL_RETURN, 0);
    leave(200);
    read_at(300);
    assert_trace("f100 )200");
}

TEST(a_long_wait_for_the_recorder_leaves_only_its_pause)
{
    enter(100);
    kernel(150, KERNEL_SAMPLE, 0);
    kernel(210, KERNEL_BLOCKED, 0);
    shared.channels[1].napped_at = ~shared.channels[1].position;
    read_at(SECOND_US);
    kernel(SECOND_US + 20, KERNEL_SCHEDULED, 0);
    kernel(SECOND_US + 30, KERNEL_CALL, 9);
    kernel(SECOND_US + 40, KERNEL_RETURN, 0);
    event(SECOND_US + 200, SITE(SITE_MARK, MARK_PAUSE), (uint64_t)SECOND_US * US);
    read_at(SECOND_US + 300);
    assert_trace("f100 W1000200 K150");
    assert_int_equal(the.task.thread.paused_ticks, tick_at(SECOND_US));
}

TEST(a_move_to_another_processor_during_a_wait_is_still_told)
{
    kernel(100, KERNEL_SCHEDULED, 0);
    kernel(210, KERNEL_BLOCKED, 0);
    kernel(290, KERNEL_SCHEDULED, 1);
    event(300, SITE(SITE_MARK, MARK_PAUSE), 100 * US);
    read_at(400);
    assert_trace("S100 S200 W300");
}

TEST(a_pause_is_busy_only_if_its_thread_is_known_to_have_kept_running)
{
    event(80, SITE(SITE_MARK, MARK_PAUSE), 40 * US);
    kernel(100, KERNEL_SCHEDULED, 0);
    event(200, SITE(SITE_MARK, MARK_PAUSE), 16 * US);
    kernel(310, KERNEL_BLOCKED, 0);
    kernel(390, KERNEL_SCHEDULED, 0);
    event(400, SITE(SITE_MARK, MARK_PAUSE), 96 * US);
    read_at(500);
    assert_int_equal(the.tasks.busy_ticks, tick_at(16));
}

TEST(a_sleeping_threads_records_are_written_before_it_wakes)
{
    enter(100);
    kernel(110, KERNEL_CALL, 0);
    kernel(120, KERNEL_BLOCKED, 0);
    read_at(SECOND_US);
    assert_trace("f100 s110 B120");
}

TEST(an_event_that_was_preempted_halfway_waits_for_its_thread)
{
    kernel(101, KERNEL_PREEMPTED, 0);
    read_at(SECOND_US);
    enter(100);
    kernel(2 * SECOND_US, KERNEL_SCHEDULED, 0);
    read_at(2 * SECOND_US + 1);
    assert_trace("P101 S2000000 f2000000");
}

TEST(a_return_that_seems_a_little_late_stays_inside_its_caller)
{
    enter(100);
    kernel(110, KERNEL_CALL, 0);
    leave(120);
    kernel(121, KERNEL_RETURN, 0);
    read_at(200);
    assert_trace("f100 s110 )121 )121");
}

TEST(an_event_ends_what_lost_records_left_open)
{
    enter(100);
    kernel(110, KERNEL_CALL, 0);
    kernel(120, KERNEL_BLOCKED, 0);
    leave(200);
    kernel(900, KERNEL_LOST, 5);
    kernel(901, KERNEL_SCHEDULED, 0);
    kernel(902, KERNEL_RETURN, 0);
    enter(1000);
    read_at(1100);
    assert_trace("f100 s110 B120 S200 I200 )200 L900 f1000");
    assert_int_equal(the.totals.lost, 5);
}

TEST(a_loss_that_was_told_to_an_untraced_thread_still_counts)
{
    kernel_feed_add(the.tasks.kernel,
                    &(struct kernel_record){KERNEL_LOST, TID + 1, US, .number = 9});
    end_task(&the.task, 100);
    assert_trace("L100");
    assert_int_equal(the.totals.lost, 9);
}

TEST(data_is_not_taken_for_a_time)
{
    enum {
        MARKS = 20
    };
    enter(100);
    event(110, MARK_SITE(MARK_BLOB, 1), blob_label(BLOB_EVENT, MARKS * BLOB_DATA_BYTES - 8));
    for (int i = 0; i < MARKS; i++)
        event(i % 2 ? 0 : SECOND_US, MARK_SITE(MARK_BLOB_DATA, 1), 0);
    kernel(120, KERNEL_SAMPLE, 0);
    leave(130);
    read_at(200);
    assert_trace("f100 E110 )130 K120");
}

TEST(a_thread_that_takes_over_an_id_gets_the_records_from_its_start)
{
    kernel(100, KERNEL_CALL, 59);
    kernel(150, KERNEL_BLOCKED, 0);
    kernel(210, KERNEL_RETURN, 0);
    kernel(220, KERNEL_CALL, 9);
    kernel(310, KERNEL_SAMPLE, 0);
    the.process.was_replaced = true;
    struct task next;
    begin_task(&next, 300);
    end_task(&the.task, 200);
    end_task(&next, 400);
    assert_trace("s100 W200 C200 K310");
}

static void *nap_often(void *unused)
{
    for (;;)
        usleep(1000);
    return unused;
}

static bool may_see_switches(void)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .exclude_kernel = true,
                                         .context_switch = true};
    auto_close int event = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    return event >= 0;
}

TEST(every_thread_of_a_running_process_can_be_followed)
{
    if (!may_see_switches())
        skip_because("perf_event_open is refused");
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    pid_t child = fork();
    if (!child) {
        pthread_create(&(pthread_t){0}, NULL, nap_often, NULL);
        close(ready[1]);
        nap_often(NULL);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);
    struct kernel_feed *feed = the.tasks.kernel;
    sources_follow_process(&the.sources, child);
    for (int tries = 0; !the.notes.list.count && feed->unclaimed.count < 2 && tries < 60000;
         tries++) {
        usleep(1000);
        kernel_feed_poll(feed);
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (the.notes.list.count)
        fail_msg("%s", the.notes.list.items[0].text);
    assert_int_equal(feed->unclaimed.count, 2);
}

#define with_fixture(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_fixture(records_stand_among_the_events_whichever_ring_they_came_from),
        with_fixture(the_agents_own_calls_are_left_out),
        with_fixture(a_long_wait_for_the_recorder_leaves_only_its_pause),
        with_fixture(a_move_to_another_processor_during_a_wait_is_still_told),
        with_fixture(a_pause_is_busy_only_if_its_thread_is_known_to_have_kept_running),
        with_fixture(a_sleeping_threads_records_are_written_before_it_wakes),
        with_fixture(an_event_that_was_preempted_halfway_waits_for_its_thread),
        with_fixture(a_return_that_seems_a_little_late_stays_inside_its_caller),
        with_fixture(an_event_ends_what_lost_records_left_open),
        with_fixture(a_loss_that_was_told_to_an_untraced_thread_still_counts),
        with_fixture(data_is_not_taken_for_a_time),
        with_fixture(a_thread_that_takes_over_an_id_gets_the_records_from_its_start),
        with_fixture(every_thread_of_a_running_process_can_be_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
