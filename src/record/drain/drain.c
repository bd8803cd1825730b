#include "record/drain/drain.h"

#include <pthread.h>

#include "isa/clock.h"
#include "record/drain/block_counts.h"
#include "record/drain/flight.h"
#include "record/drain/pool.h"
#include "record/drain/reading.h"
#include "source/modules/selection.h"
#include "sys/clock.h"
#include "sys/thread.h"
#include "target/shared_memory.h"

/* Short naps keep a busy thread's few chunks in the cache. The longest is a tenth of what the pool
 * holds. */
#define SHORTEST_NAP_NS 250000
#define LONGEST_NAP_NS 1000000
/* Threads that have few events for want of credit need no haste, and each waking would take from
 * one on the same core. */
#define PACED_NAP_NS 4000000
/* A round this large means that more is waiting. */
#define BACKLOG_EVENTS 65536
/* And one of half the pool, that threads wait or soon will. */
#define OVERLOAD_EVENTS (LARGE_CHUNK_COUNT * BUSY_EVENTS / 2)
/* How often to look for dead processes; and, counted in those, to write out
 * what a killed recorder would lose, and to read the threads' names. */
#define CHECK_NS 10000000
#define CHECKS_PER_FLUSH 20
#define CHECKS_PER_LIVE_FLUSH 3
#define CHECKS_PER_NAMING 100
#define FS_IN_NS 1000000

struct notice {
    int pid, signal;
    bool is_exec;
    uint32_t channel;
    uint64_t cycles;
    running_list running;
    const number_list *unhooked;
    const char *saves_for;
};

typedef VECTOR(struct notice) notice_list;

struct drain {
    struct tasks tasks;
    struct modules *modules;
    struct trace_writer *writer;
    struct trace_clock clock;
    pthread_t thread;
    atomic_bool flushes_often;
    struct flight *flight; /* or NULL */
    struct triggers triggers;
    struct policy *policy; /* the same */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t answered;
    notice_list notices;
    bool is_asked, is_stopping;
    id_list live_processes;
};

static bool introduce(void *context, uint32_t number, uint32_t id)
{
    struct drain *drain = context;
    return modules_introduce(drain->modules, drain->writer, number, id);
}

static bool find_entry(void *context, uint32_t number, uint64_t *address)
{
    struct drain *drain = context;
    const struct module *module = modules_with_function(drain->modules, number);
    if (module)
        *address = module_address_of(module, number - module->first_function);
    return module;
}

static void introduce_zone(void *context, const struct zone_name *name, uint32_t id)
{
    struct drain *drain = context;
    modules_introduce_zone(drain->modules, drain->writer, name, id);
}

static bool find_probed(void *context, const struct zone_name *name, uint32_t *number)
{
    struct drain *drain = context;
    return modules_find_probed(drain->modules, name, number);
}

static void write_clock(struct drain *drain)
{
    timebase_sample(&drain->tasks.nesting.timebase, &drain->clock);
    calibration_result(&drain->tasks.nesting.calibration, &drain->tasks.nesting.timebase,
                       &drain->clock);
    trace_write_clock(drain->writer, &drain->clock);
}

static void take_notice(struct tasks *tasks, struct notice *notice)
{
    uint64_t tick = timebase_tick(&tasks->nesting.timebase, notice->cycles);
    if (notice->unhooked) {
        tasks_end_calls(tasks, notice->pid, notice->unhooked->items, notice->unhooked->count, tick);
        return;
    }
    vector_each (item, &tasks->processes) {
        struct process *process = *item;
        if (process->pid != notice->pid || process->was_replaced)
            continue;
        process->is_over = true;
        process->was_replaced = notice->is_exec;
        process->signal = notice->signal;
        process->end_tick = process->end_tick ? process->end_tick : tick;
    }
    if (notice->channel)
        tasks_add_program(tasks, notice->pid, notice->channel, tick);
    if (notice->running.count)
        tasks_add_running(tasks, notice->pid, &notice->running, tick);
    running_free(&notice->running);
}

/* A process that is found gone may have a notice on its way, which tells how it died. */
static void check_alive(struct drain *drain, bool refresh_names)
{
    tasks_check_alive(&drain->tasks, refresh_names);
    pthread_mutex_lock(&drain->lock);
    vector_each (notice, &drain->notices)
        vector_each (process, &drain->tasks.processes)
            if (notice->signal && (*process)->pid == notice->pid && (*process)->is_over)
                (*process)->signal = notice->signal;
    pthread_mutex_unlock(&drain->lock);
}

static void write_out(struct drain *drain)
{
    write_clock(drain);
    modules_write_news(drain->modules, drain->writer);
    if (drain->flushes_often)
        modules_write_symbols(drain->modules, drain->writer);
    encoder_flush(&drain->tasks.nesting.encoder);
    trace_writer_flush(drain->writer);
}

static void keep_house(struct drain *drain, uint64_t checks)
{
    check_alive(drain, checks % CHECKS_PER_NAMING == 1);
    if (checks % (drain->flushes_often ? CHECKS_PER_LIVE_FLUSH : CHECKS_PER_FLUSH))
        return;
    if (!drain->flight)
        write_out(drain);
    /* Nothing more can be kept, so the program may as well run at full speed. */
    if (trace_writer_failed(drain->writer) || trace_writer_is_full(drain->writer))
        tasks_close(&drain->tasks);
}

static void answer(struct drain *drain)
{
    check_alive(drain, false);
    tasks_check_zombies(&drain->tasks);
    tasks_read(&drain->tasks);
    pthread_mutex_lock(&drain->lock);
    drain->live_processes.count = 0;
    vector_each (process, &drain->tasks.processes)
        if (!(*process)->is_over)
            vector_push(&drain->live_processes, (*process)->pid);
    drain->is_asked = false;
    pthread_cond_signal(&drain->answered);
    pthread_mutex_unlock(&drain->lock);
}

static void finish(struct drain *drain)
{
    struct tasks *tasks = &drain->tasks;
    tasks_close(tasks);
    while (tasks->live.count) {
        vector_each (process, &tasks->processes)
            (*process)->is_over = true;
        tasks_read(tasks);
    }
    write_clock(drain);
    encoder_flush(&tasks->nesting.encoder);
    if (drain->flight)
        flight_close(drain->flight);
    if (tasks->nesting.is_garbled)
        notes_add_untraced(drain->modules->notes,
                           error_hint(error_new("the program wrote over the recorder's memory"),
                                      "look for a stray pointer, as with -fsanitize=address"),
                           "the rest of the recording");
    else if (!tasks->shared->has_coarse_clock && !tasks->shared->some_lack_counter)
        timebase_tell(&tasks->nesting.timebase, tasks->nesting.clock_faults, drain->modules->notes);
    if (!tasks->nesting.is_garbled && tasks->shared->stalled_beat)
        notes_add(drain->modules->notes,
                  "the recorder stood still for a while, and the process went on without it; "
                  "times and counts leave that gap out");
}

static void *run(void *argument)
{
    struct drain *drain = argument;
    struct tasks *tasks = &drain->tasks;
    struct pool *pool = pool_new();
    /* A poller learns from us of new threads, and of those that wake. */
    bool is_paced = drain->policy && !sampling_polls(tasks->sampling);
    uint64_t nap_ns = SHORTEST_NAP_NS, next_check_ns = 0, checks = 0;
    for (bool is_stopping = false; !is_stopping;) {
        uint32_t bell = tasks->shared->hungry;
        pthread_mutex_lock(&drain->lock);
        auto_vector notice_list notices = drain->notices;
        drain->notices = (notice_list){0};
        bool is_asked = drain->is_asked;
        is_stopping = drain->is_stopping;
        pthread_mutex_unlock(&drain->lock);

        /* A notice can be about a process that only unread events tell of. */
        uint64_t events = tasks_read(tasks);
        const char *saves_for = NULL;
        vector_each (notice, &notices) {
            saves_for = notice->signal      ? "the death of a process"
                        : notice->saves_for ? notice->saves_for
                                            : saves_for;
            if (notice->pid)
                take_notice(tasks, notice);
            events += tasks_read(tasks);
        }
        saves_for = tasks->nesting.wants_snapshot ? "the program's fluoro_snapshot" : saves_for;
        tasks->nesting.wants_snapshot = false;
        if (drain->flight &&
            flight_advance(drain->flight, monotonic_ns(), saves_for, !tasks->live.count))
            write_out(drain);
        if (drain->policy)
            policy_run(drain->policy);
        if (is_asked)
            answer(drain);
        if (tasks->shared->is_unheard && atomic_exchange(&tasks->shared->is_unheard, false))
            bell_wake(&tasks->shared->doorbell);
        if (monotonic_ns() >= next_check_ns) {
            keep_house(drain, checks++);
            next_check_ns = monotonic_ns() + CHECK_NS;
        }
        nap_ns = events > (drain->policy ? BUSY_EVENTS : 0)
                     ? SHORTEST_NAP_NS
                     : MIN(2 * nap_ns, is_paced ? PACED_NAP_NS : LONGEST_NAP_NS);
        if (events >= OVERLOAD_EVENTS && !is_stopping)
            pool_help(pool, tasks);
        if (events >= BACKLOG_EVENTS || is_stopping)
            continue;
        reading_rest(tasks->shared, bell, nap_ns);
    }
    pool_free(pool);
    finish(drain);
    return NULL;
}

/* A process's suspended stacks are visited as if by its first thread, before that one's own. */
static void each_stack(void *context, stack_visitor *visit, void *argument)
{
    const struct tasks *tasks = &((struct drain *)context)->tasks;
    struct map seen = {0};
    vector_each (task, &tasks->live) {
        const struct nested_thread *thread = &(*task)->thread;
        const suspended_stacks *suspended = &thread->idle->suspended;
        bool is_first = !(*map_insert(&seen, (uint64_t)suspended))++;
        for (size_t i = 0; is_first && i < suspended->capacity; i++)
            for (const struct stack *stack = (const struct stack *)suspended->entries[i].value;
                 stack; stack = stack->next)
                visit(argument, stack, thread->number, thread->now);
        visit(argument, thread->stack, thread->number, thread->now);
    }
    map_free(&seen);
}

static uint64_t settle(void *context)
{
    struct drain *drain = context;
    struct trace_clock clock;
    tasks_write_counts(&drain->tasks);
    timebase_sample(&drain->tasks.nesting.timebase, &clock);
    drain->triggers.tick_fs = clock.tick_fs;
    return monotonic_ns();
}

static void open_flight(struct drain *drain, struct flight_limits last)
{
    struct tasks *tasks = &drain->tasks;
    bool has_triggers = drain->modules->filter->triggers.count;
    drain->triggers.modules = drain->modules;
    drain->flight = flight_open(
        last, (struct flight_subject){&tasks->nesting.encoder, drain->modules->notes,
                                      &drain->triggers, has_triggers, drain, each_stack, settle});
    tasks->nesting.triggers = has_triggers ? &drain->triggers : NULL;
    tasks->limited_flight = trace_writer_room(drain->writer) == UINT64_MAX ? NULL : drain->flight;
}

struct drain *drain_start(struct shared *shared, struct trace_writer *writer,
                          struct modules *modules, const source_list *sources,
                          struct kernel_feed *kernel, struct sampling *sampling,
                          struct flight_limits last, double budget)
{
    struct drain *drain = allocate(1, sizeof *drain);
    drain->modules = modules;
    drain->writer = writer;
    drain->tasks.shared = shared;
    drain->tasks.recorder_lock = shared->recorder_lock[0];
    drain->tasks.sources = sources;
    drain->tasks.kernel = kernel;
    drain->tasks.sampling = sampling;
    drain->tasks.channel_is_live = allocate(CHANNEL_COUNT + 1, sizeof(bool));
    drain->tasks.nesting.introduce = introduce;
    drain->tasks.nesting.find_entry = find_entry;
    drain->tasks.nesting.zones.introduce = introduce_zone;
    drain->tasks.nesting.zones.find_probed = find_probed;
    drain->tasks.nesting.context = drain;
    drain->tasks.nesting.stepped_ids = &modules->stepped_ids;
    drain->tasks.nesting.block_logs.modules = modules;
    drain->tasks.nesting.has_libcalls = modules->filter->has_libcalls;
    drain->tasks.nesting.has_brief_calls = modules->filter->leaves == LEAVES_COUNTED;
    encoder_init(&drain->tasks.nesting.encoder, writer);
    timebase_start(&drain->tasks.nesting.timebase);
    if (modules->filter->timing != TIMING_ALL) {
        drain->tasks.nesting.verdicts = (struct verdicts){shared, modules, .writer = writer};
        drain->policy = policy_open(&drain->tasks, budget);
    }
    if (last.ns || last.bytes)
        open_flight(drain, last);
    pthread_mutex_init(&drain->lock, NULL);
    pthread_cond_init(&drain->answered, NULL);
    if (pthread_create(&drain->thread, NULL, run, drain) == 0)
        return drain;
    policy_close(drain->policy);
    tasks_free(&drain->tasks);
    free(drain);
    return NULL;
}

void drain_flush_often(struct drain *drain)
{
    drain->flushes_often = true;
}

static void post(struct drain *drain, struct notice notice)
{
    notice.cycles = notice.cycles ? notice.cycles : cycles_now();
    pthread_mutex_lock(&drain->lock);
    vector_push(&drain->notices, notice);
    pthread_mutex_unlock(&drain->lock);
    bell_ring(&drain->tasks.shared->hungry);
}

void drain_exec(struct drain *drain, int pid, uint32_t channel)
{
    post(drain, (struct notice){.pid = pid, .is_exec = true, .channel = channel});
}

void drain_attach(struct drain *drain, int pid, running_list threads, uint64_t cycles)
{
    post(drain, (struct notice){.pid = pid, .cycles = cycles, .running = threads});
}

struct muting_choice *drain_muting_choice(struct drain *drain)
{
    return drain->policy ? policy_choice(drain->policy) : NULL;
}

void drain_save(struct drain *drain, const char *reason)
{
    post(drain, (struct notice){.saves_for = reason});
}

void drain_unhooked(struct drain *drain, int pid, const number_list *functions)
{
    post(drain, (struct notice){.pid = pid, .unhooked = functions});
    drain_live_processes(drain);
}

void drain_death(struct drain *drain, int pid, int signal)
{
    post(drain, (struct notice){.pid = pid, .signal = signal});
}

void drain_list_processes(struct drain *drain, id_list *pids)
{
    pthread_mutex_lock(&drain->lock);
    drain->is_asked = true;
    bell_ring(&drain->tasks.shared->hungry);
    while (drain->is_asked)
        pthread_cond_wait(&drain->answered, &drain->lock);
    vector_append(pids, drain->live_processes.items, drain->live_processes.count);
    pthread_mutex_unlock(&drain->lock);
}

size_t drain_live_processes(struct drain *drain)
{
    auto_vector id_list pids = {0};
    drain_list_processes(drain, &pids);
    return pids.count;
}

void drain_stop(struct drain *drain, struct call_totals *totals, struct trace_end *end)
{
    pthread_mutex_lock(&drain->lock);
    drain->is_stopping = true;
    pthread_mutex_unlock(&drain->lock);
    bell_ring(&drain->tasks.shared->hungry);
    pthread_join(drain->thread, NULL);

    struct tasks *tasks = &drain->tasks;
    if (!tasks->nesting.is_garbled)
        block_counts_write(&tasks->nesting, drain->modules);
    uint64_t counted = tasks->nesting.counted_calls;
    const struct trace_clock *clock = &drain->clock;
    end->ticks = clock->ticks;
    *totals = (struct call_totals){
        .calls = (trace_writer_failed(drain->writer) ? tasks->nesting.encoder.all_calls
                                                     : trace_writer_calls(drain->writer)) +
                 counted,
        .counted_calls = counted,
        .lost_events = tasks->nesting.encoder.all_lost_events +
                       (tasks->nesting.is_garbled ? 1 : tasks->shared->dropped),
        .inferred_ends = tasks->nesting.inferred_ends,
        .threads = tasks->thread_count,
        .processes = tasks->process_count,
        .duration_ns = (unsigned __int128)clock->ticks * clock->tick_fs / FS_IN_NS,
        .paused_ns = (unsigned __int128)tasks->paused_ticks * clock->tick_fs / FS_IN_NS,
        .busy_ns = (unsigned __int128)tasks->busy_ticks * clock->tick_fs / FS_IN_NS,
    };
    policy_close(drain->policy);
    tasks_free(&drain->tasks);
    vector_free(&drain->notices);
    vector_free(&drain->live_processes);
    pthread_cond_destroy(&drain->answered);
    pthread_mutex_destroy(&drain->lock);
    free(drain);
}
