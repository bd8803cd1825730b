#include "record/drain/tasks.h"

#include "record/drain/kernel_merge.h"
#include "record/drain/reading.h"
#include "target/inspect.h"
#include "target/shared_memory.h"

/* A process whose id neither it nor its parent has stored by then died at birth. A tick is at most
 * a few tens of nanoseconds. */
#define NAMELESS_MOST_STEPS 1000000000
/* Nothing tells of the end of a standalone's threads. Each check asks after so many that are alive.
 */
#define THREADS_PER_CHECK 256

static struct process *add_process(struct tasks *tasks, int pid, uint64_t tick)
{
    struct process *process = allocate(1, sizeof *process);
    process->pid = pid;
    process->born_tick = tick;
    vector_push(&tasks->processes, process);
    return process;
}

void tasks_describe(struct tasks *tasks, const struct task *task)
{
    const char *name = task->thread.given_name ? task->thread.given_name : task->name;
    trace_write_thread(tasks->nesting.encoder.writer,
                       &(struct trace_thread){task->thread.number, task->process->pid,
                                              MAX(task->tid, 0), name, task->process->signal});
}

struct sample_subject tasks_sample_subject(struct tasks *tasks, struct task *task)
{
    return (struct sample_subject){.own = &task->sampled,
                                   .space = &task->process->space,
                                   .pid = task->process->pid,
                                   .tid = task->track ? (int)task->track->tid : task->tid,
                                   .number = task->thread.number,
                                   .timed_calls = task->thread.calls,
                                   .counted_calls = task->thread.counts.written,
                                   .counted_functions = task->thread.counts.used.count,
                                   .sink = nesting_sink(&tasks->nesting),
                                   .timebase = &tasks->nesting.timebase};
}

static void take_polls(struct tasks *tasks, struct task *task)
{
    if (task->tid <= 0)
        return;
    struct sample_subject subject = tasks_sample_subject(tasks, task);
    if (!task->sampled.polled)
        sampling_begin_polls(tasks->sampling, &subject,
                             &tasks->shared->channels[task->channel].where, task->is_spawned,
                             task->thread.now);
    sampling_take_polls(tasks->sampling, &subject);
}

/* Picks up the id, which may be stored late. */
static void look_at_channel(struct tasks *tasks, struct task *task)
{
    if (task->tid)
        return;
    task->tid = shared_channel_tid(tasks->shared, task->channel);
    if (task->leads_process && task->tid > 0)
        task->process->pid = task->tid;
    if (task->tid && task->is_described)
        tasks_describe(tasks, task);
}

static struct task *add_task(struct tasks *tasks, struct process *process, uint32_t channel,
                             const char *name)
{
    struct task *task = allocate(1, sizeof *task);
    task->process = process;
    task->channel = channel;
    task->leads_process = process->threads++ == 0 && !process->pid;
    task->thread = (struct nested_thread){.number = tasks->thread_count++, .idle = &process->idle};
    if (channel_is_roomy(channel))
        task->thread.counts.channel = &tasks->shared->channels[channel];
    memcpy(task->name, name, sizeof task->name - 1);
    look_at_channel(tasks, task);
    tasks_describe(tasks, task);
    task->is_described = true;
    tasks->channel_is_live[channel] = true;
    vector_push(&tasks->live, task);
    return task;
}

void tasks_add_program(struct tasks *tasks, int pid, uint32_t channel, uint64_t tick)
{
    char name[THREAD_NAME_SIZE] = "";
    memcpy(name, tasks->shared->channels[channel].name, sizeof name - 1);
    tasks->process_count += !tasks->process_count;
    struct task *task = add_task(tasks, add_process(tasks, pid, tick), channel, name);
    task->sampled.is_of_new_program = true;
    nesting_begin(&tasks->nesting, &task->thread, NULL, tick);
}

void tasks_add_running(struct tasks *tasks, int pid, const running_list *threads, uint64_t tick)
{
    struct process *process = add_process(tasks, pid, tick);
    tasks->process_count++;
    vector_each (thread, threads) {
        struct task *task = add_task(tasks, process, thread->channel, thread->name);
        task->was_attached = true;
        nesting_begin(&tasks->nesting, &task->thread, NULL, tick);
        for (size_t i = thread->frames.count; i--;)
            nesting_inherit(&tasks->nesting, &task->thread, thread->frames.items[i].function,
                            thread->frames.items[i].stack_pointer);
    }
}

void tasks_end_calls(struct tasks *tasks, int pid, const uint32_t *numbers, size_t count,
                     uint64_t tick)
{
    struct map symbols = {0};
    for (size_t i = 0; i < count; i++) {
        const uint64_t *id = map_find(&tasks->nesting.functions, numbers[i]);
        if (id)
            *map_insert(&symbols, EVENT_ENTER + *id) = true;
    }
    vector_each (task, &tasks->live)
        if ((*task)->process->pid == pid && !(*task)->is_parked)
            nesting_end_calls(&tasks->nesting, &(*task)->thread, &symbols, tick);
    map_free(&symbols);
}

static void take_newcomer(struct tasks *tasks, uint32_t number)
{
    const struct channel *channel = &tasks->shared->channels[number];
    uint64_t tick = timebase_tick(&tasks->nesting.timebase, channel->born_cycles);
    struct process *process = NULL;
    vector_each (known, &tasks->processes)
        if ((*known)->pid == channel->pid && !(*known)->is_over)
            process = *known;
    tasks->process_count += !process;
    char name[THREAD_NAME_SIZE] = "";
    memcpy(name, channel->name, sizeof name - 1);
    process = process ? process : add_process(tasks, channel->pid, tick);
    nesting_begin(&tasks->nesting, &add_task(tasks, process, number, name)->thread, NULL, tick);
}

static void take_newcomers(struct tasks *tasks)
{
    _Atomic uint64_t *words = tasks->shared->newcomers;
    for (uint32_t word = 0; tasks->shared->generation && word < COUNT_OF(tasks->shared->newcomers);
         word++)
        for (uint64_t bits = words[word] ? atomic_exchange(&words[word], 0) : 0; bits;
             bits &= bits - 1) {
            uint32_t number = word * 64 + __builtin_ctzll(bits);
            if (number && number <= CHANNEL_COUNT && !tasks->channel_is_live[number])
                take_newcomer(tasks, number);
        }
}

static void catch_up(struct tasks *tasks, struct process *process, uint64_t tick)
{
    sampling_catch_up(tasks->sampling, &process->space, process->pid, &tasks->nesting.timebase,
                      tick);
}

void tasks_take_spawn(struct tasks *tasks, struct task *parent, uint64_t value, uint64_t tick)
{
    uint32_t channel = value & SPAWN_CHANNEL_MASK;
    if (!channel || channel > CHANNEL_COUNT || tasks->channel_is_live[channel]) {
        nesting_note_lost(&tasks->nesting, &parent->thread, 1);
        return;
    }
    const struct channel *shared_channel = &tasks->shared->channels[channel];
    if (!shared_channel->held && shared_channel->tid < 0) {
        channel_give_back(tasks->shared, channel);
        return;
    }
    tasks->process_count += !!(value & SPAWN_PROCESS);
    struct process *process = value & SPAWN_PROCESS ? add_process(tasks, 0, tick) : parent->process;
    if (value & SPAWN_PROCESS) {
        catch_up(tasks, parent->process, tick);
        space_copy(&process->space, &parent->process->space);
    }
    struct task *child = add_task(tasks, process, channel, parent->name);
    child->is_spawned = true;
    nesting_begin(&tasks->nesting, &child->thread,
                  value & SPAWN_SAME_STACK ? &parent->thread : NULL, tick);
}

static void take_own_name(struct tasks *tasks, struct task *task)
{
    const char *name = tasks->shared->channels[task->channel].name;
    if (name[0])
        memcpy(task->name, name, sizeof task->name - 1);
}

static void retire(struct tasks *tasks, struct task *task, uint64_t now)
{
    struct process *process = task->process;
    bool is_unwound = task->exit_tick || process->was_replaced;
    uint64_t tick = task->exit_tick ? task->exit_tick : process->end_tick ? process->end_tick : now;
    block_logs_take_unsent(&tasks->nesting, &task->thread, tasks->shared, task->channel,
                           task->newest_chunk, task->newest_size);
    uint64_t dropped = atomic_exchange(&tasks->shared->channels[task->channel].dropped, 0);
    if (dropped && !tasks->nesting.is_garbled) {
        nesting_note_lost(&tasks->nesting, &task->thread, dropped);
        tick = task->thread.now;
    }
    process->account.counted_calls +=
        counts_write(&tasks->nesting, &task->thread, MAX(tick, task->thread.now));
    counts_free(&task->thread.counts, !tasks->is_closed);
    tasks->unsettled_events += task->thread.paced_events;
    process->account.savings -= (double)task->thread.paced_events / 2;
    if (task->sampled.polled) {
        struct sample_subject subject = tasks_sample_subject(tasks, task);
        sampling_end_polls(tasks->sampling, &subject, tick);
    }
    kernel_merge_end(tasks, task, tick);
    nesting_end(&tasks->nesting, &task->thread, is_unwound ? EVENT_UNWOUND : EVENT_CUT,
                process->threads == 1, tick);
    if (task->has_ended && !tasks->shared->channels[task->channel].pid)
        take_own_name(tasks, task);
    tasks_describe(tasks, task);
    tasks->paused_ticks += task->thread.paused_ticks;
    /* A program that we let go still writes to them. */
    if (!tasks->is_closed) {
        tasks->shared->channels[task->channel].pid = 0;
        tasks->shared->large_owners -= chunk_is_large(task->newest_chunk);
        vector_each (chunk, &task->chunks) {
            tasks->chunk_is_taken[*chunk] = false;
            reading_free_chunk(tasks->shared, *chunk);
        }
        if (!tasks->shared->channels[task->channel].held)
            channel_give_back(tasks->shared, task->channel);
    }
    tasks->channel_is_live[task->channel] = false;
    process->threads--;
    vector_free(&task->chunks);
    free(task->thread.given_name);
    free(task);
}

static void retire_finished(struct tasks *tasks, uint64_t now)
{
    size_t kept = 0;
    vector_each (item, &tasks->live) {
        struct task *task = *item;
        bool is_held = tasks->shared->channels[task->channel].held;
        look_at_channel(tasks, task);
        if (sampling_polls(tasks->sampling))
            take_polls(tasks, task);
        /* The parent of a vfork stores the tid only after its child's end. */
        bool is_done = task->process->is_drained || task->has_ended;
        bool may_wait =
            is_held && !tasks->is_closed && now - task->thread.now < NAMELESS_MOST_STEPS;
        if (is_done && !task->is_parked && !may_wait)
            retire(tasks, task, now);
        else
            tasks->live.items[kept++] = task;
    }
    tasks->live.count = kept;

    kept = 0;
    vector_each (process, &tasks->processes) {
        if ((*process)->threads) {
            tasks->processes.items[kept++] = *process;
            continue;
        }
        catch_up(tasks, *process, (*process)->end_tick ? (*process)->end_tick : now);
        space_free(&(*process)->space);
        free(*process);
    }
    tasks->processes.count = kept;
}

void tasks_write_counts(struct tasks *tasks)
{
    vector_each (task, &tasks->live)
        counts_write(&tasks->nesting, &(*task)->thread, tasks->nesting.verdicts.now);
}

void tasks_close(struct tasks *tasks)
{
    tasks->shared->closed = tasks->is_closed = true;
}

uint64_t tasks_read(struct tasks *tasks)
{
    tasks->nesting.is_garbled |= tasks->shared->closed != tasks->is_closed ||
                                 tasks->shared->recorder_lock[0] != tasks->recorder_lock;
    if (tasks->nesting.is_garbled)
        tasks_close(tasks);
    vector_each (process, &tasks->processes)
        (*process)->is_drained = (*process)->is_over;
    uint64_t now = tasks->nesting.verdicts.now = timebase_now(&tasks->nesting.timebase);
    reading_tick(tasks->shared);
    if (!tasks->nesting.is_garbled)
        take_newcomers(tasks);
    uint64_t total = sources_yield(tasks->sources, nesting_sink(&tasks->nesting));
    total += reading_take_all(tasks, tasks->is_closed ? UINT64_MAX : now);
    uint64_t dropped = tasks->live.count ? atomic_exchange(&tasks->shared->dropped, 0) : 0;
    if (dropped && !tasks->nesting.is_garbled)
        nesting_note_lost(&tasks->nesting, &tasks->live.items[0]->thread, dropped);
    retire_finished(tasks, now);
    kernel_feed_end_round(tasks->kernel);
    return total;
}

static void check_standalone_threads(struct tasks *tasks)
{
    for (size_t left = tasks->live.count, alive = 0; left-- && alive < THREADS_PER_CHECK;) {
        struct task *task = tasks->live.items[tasks->next_to_check++ % tasks->live.count];
        if (thread_exists(task->process->pid, task->tid)) {
            alive++;
        } else if (!task->process->is_over) {
            task->exit_tick = 1; /* which stands for the time of its last event */
            tasks->shared->channels[task->channel].ended = true;
        }
    }
}

void tasks_check_alive(struct tasks *tasks, bool refresh_names)
{
    uint64_t now = timebase_now(&tasks->nesting.timebase);
    vector_each (item, &tasks->processes) {
        struct process *process = *item;
        if (process->is_over || (process->pid ? process_exists(process->pid)
                                              : now - process->born_tick < NAMELESS_MOST_STEPS))
            continue;
        process->is_over = true;
    }
    if (tasks->shared->generation)
        check_standalone_threads(tasks);
    for (size_t i = 0; refresh_names && i < tasks->live.count; i++) {
        struct task *task = tasks->live.items[i];
        char before[THREAD_NAME_SIZE];
        memcpy(before, task->name, sizeof before);
        if (task->tid > 0 && !task->process->is_over)
            process_thread_name(task->tid, task->name);
        if (strcmp(before, task->name) != 0)
            tasks_describe(tasks, task);
    }
}

void tasks_check_zombies(struct tasks *tasks)
{
    vector_each (item, &tasks->processes) {
        struct process *process = *item;
        /* Once is not enough: in an exec, threads change their ids. */
        bool seems_dead = process->pid && !process->is_over && !process_live_thread(process->pid);
        process->is_over |= seems_dead && process->seemed_dead;
        process->seemed_dead = seems_dead;
    }
}

void tasks_free(struct tasks *tasks)
{
    nesting_free(&tasks->nesting);
    vector_free(&tasks->live);
    vector_free(&tasks->processes);
    free(tasks->channel_is_live);
}
