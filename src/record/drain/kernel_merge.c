#include "record/drain/kernel_merge.h"

#include "record/drain/jumps.h"
#include "target/shared_memory.h"

/* Records wait this long for the thread's next event, which may show that they were our doing. */
#define IDLE_NS 50000000
/* A wait for the recorder makes a few records a second, so a thread with more is in none. */
#define MOST_RECORDS_OF_A_WAIT 1024
/* Far more than the two clocks differ, also under an emulator. */
#define CLOCKS_DIFFER_MOST_NS 50000

struct merge {
    struct tasks *tasks;
    struct task *task;
    struct kernel_feed *feed;
    struct kernel_track *track;
    struct nesting *nesting;
    struct nested_thread *thread;
};

static struct merge merge_for(struct tasks *tasks, struct task *task)
{
    return (struct merge){tasks, task, tasks->kernel, task->track, &tasks->nesting, &task->thread};
}

static uint64_t tick_at(const struct merge *merge, uint64_t ns)
{
    return kernel_feed_tick(merge->feed, &merge->nesting->timebase, ns);
}

/* The oldest record, if it is not after `tick`. */
static const struct waiting_record *due_by(const struct merge *merge, uint64_t tick)
{
    const struct waiting_record *record = track_peek(merge->track);
    return record && tick_at(merge, record->ns) <= tick ? record : NULL;
}

static void write_payload(const struct merge *merge, struct payload payload, uint64_t tick)
{
    thread_enter_lane(merge->nesting, merge->thread);
    merge->thread->now = MAX(merge->thread->now, tick);
    encoder_add_payload(&merge->nesting->encoder, &payload, merge->thread->now);
}

static void write_loss(const struct merge *merge, uint64_t records, uint64_t tick)
{
    records = MIN(records, kernel_feed_unplaced_losses(merge->feed));
    merge->feed->totals->lost += records;
    if (records)
        write_payload(merge, (struct payload){.type = PAYLOAD_KERNEL_LOST, .number = records},
                      tick);
}

static void write_switch(const struct merge *merge, enum payload_type type, uint32_t processor,
                         uint64_t tick)
{
    write_payload(merge, (struct payload){.type = type, .number = processor}, tick);
    merge->track->is_off_processor = type != PAYLOAD_SCHEDULED;
    merge->track->processor = processor;
    merge->track->has_run = true;
    merge->feed->totals->switches += type != PAYLOAD_SCHEDULED;
}

/* The thread is seen to run, though the record that says so may be lost. */
static void be_running(const struct merge *merge, uint64_t tick)
{
    if (merge->track->is_off_processor)
        write_switch(merge, PAYLOAD_SCHEDULED, merge->track->processor, tick);
}

static void end_call(const struct merge *merge, enum event_symbol symbol, uint64_t tick)
{
    struct nested_thread *thread = merge->thread;
    if (merge->track->call == OPEN_CALL_SHOWN)
        thread_pop_to(merge->nesting, thread, thread->stack->frames.count - 1, symbol,
                      MAX(tick, thread->now));
    merge->track->call = OPEN_CALL_NONE;
}

static void begin_call(const struct merge *merge, uint32_t number, uint64_t tick)
{
    struct nested_thread *thread = merge->thread;
    uint32_t function =
        kernel_names_system_call(&merge->feed->names, nesting_sink(merge->nesting), number);
    /* No event of the thread's ever meets this frame, so it needs no stack pointer. */
    thread_call(merge->nesting, thread, (struct stack_frame){.symbol = EVENT_ENTER + function},
                MAX(tick, thread->now));
    thread->calls--; /* those are for the cost of the probes */
    merge->track->call = OPEN_CALL_SHOWN;
    merge->feed->totals->system_calls++;
}

static void write_sample(const struct merge *merge, const struct waiting_record *record,
                         uint64_t tick)
{
    auto_vector sample_stack frames = {0};
    kernel_names_stack(&merge->feed->names, nesting_sink(merge->nesting), record->stack,
                       record->number, &frames);
    encoder_add_sample(&merge->nesting->encoder,
                       &(struct sample){merge->thread->number, SAMPLER_KERNEL, SAMPLE_IN_KERNEL,
                                        MAX(tick, merge->thread->now), PERF_SAMPLE_PERIOD_NS,
                                        frames.items, frames.count});
    merge->feed->totals->samples++;
}

static void write_copy(const struct merge *merge, const struct waiting_record *record,
                       uint64_t tick)
{
    struct sample_subject subject = tasks_sample_subject(merge->tasks, merge->task);
    sampling_take_copy(merge->tasks->sampling, &subject, record, MAX(tick, merge->thread->now));
}

static bool is_our_doing(const struct kernel_track *track)
{
    return track->call == OPEN_CALL_OWN || (track->is_stepped && track->call == OPEN_CALL_NONE);
}

/* No record says that a thread starts off the processor, though it may have calls open: we hold it
 * until an attach is complete, and a forked process waits for its first turn. */
static void write_first_wait(const struct merge *merge, uint32_t processor, uint64_t tick)
{
    struct nested_thread *thread = merge->thread;
    if (merge->track->has_run || thread->calls || tick <= thread->now)
        return;
    if (merge->task->was_attached)
        thread_emit(merge->nesting, thread, EVENT_PAUSE, tick);
    else if (merge->task->leads_process)
        write_switch(merge, PAYLOAD_PREEMPTED, processor, thread->now);
}

static void write_oldest(const struct merge *merge)
{
    struct kernel_track *track = merge->track;
    const struct waiting_record *record = track_peek(track);
    uint64_t tick = tick_at(merge, record->ns);
    if (record->kind != KERNEL_SCHEDULED && record->kind != KERNEL_LOST &&
        record->kind != KERNEL_STEPPED)
        be_running(merge, tick);
    switch (record->kind) {
    case KERNEL_BLOCKED:
        if (!is_our_doing(track))
            write_switch(merge, PAYLOAD_BLOCKED, record->number, tick);
        track->has_run = true;
        track->processor = record->number;
        break;
    case KERNEL_PREEMPTED:
        track->preempted_ns = record->ns;
        if (!track->is_stepped || !is_our_doing(track))
            write_switch(merge, PAYLOAD_PREEMPTED, record->number, tick);
        break;
    case KERNEL_SCHEDULED:
        if (track->preempted_ns)
            merge->feed->totals->preempted_ns += record->ns - MIN(track->preempted_ns, record->ns);
        track->preempted_ns = 0;
        write_first_wait(merge, record->number, tick);
        if (track->is_off_processor || !track->has_run ||
            (track->processor != record->number && !track->is_stepped))
            write_switch(merge, PAYLOAD_SCHEDULED, record->number, tick);
        break;
    case KERNEL_CALL:
        end_call(merge, EVENT_INFERRED, tick);
        begin_call(merge, record->number, tick);
        break;
    case KERNEL_OWN_CALL:
        end_call(merge, EVENT_INFERRED, tick);
        track->call = OPEN_CALL_OWN;
        break;
    case KERNEL_RETURN:
        end_call(merge, EVENT_RETURN, tick);
        break;
    case KERNEL_SAMPLE:
        if (!is_our_doing(track))
            write_sample(merge, record, tick);
        break;
    case KERNEL_STACK:
        if (!track->is_stepped)
            write_copy(merge, record, tick);
        break;
    case KERNEL_LOST_STACKS: /* is of no thread */
        break;
    case KERNEL_LOST:
        /* The next return may be that of another call. */
        end_call(merge, EVENT_INFERRED, merge->thread->now);
        write_loss(merge, record->number, tick);
        break;
    case KERNEL_GAP:
        write_loss(merge, record->number, tick);
        break;
    case KERNEL_STEPPED:
        track->is_stepped = record->number;
        break;
    }
    track_drop_oldest(track);
}

static void write_until(const struct merge *merge, uint64_t tick)
{
    while (due_by(merge, tick))
        write_oldest(merge);
}

static bool is_in_kernel(const struct kernel_track *track)
{
    return track->is_off_processor || track->call != OPEN_CALL_NONE;
}

/* The thread's way back may seem to come after its event at `tick`: a little, as the clocks differ;
 * or by any time, if it was preempted between reading the clock and storing the event. */
static void leave_kernel(const struct merge *merge, uint64_t tick)
{
    bool is_stale = tick <= merge->thread->now;
    for (const struct waiting_record *record;
         is_in_kernel(merge->track) && (record = track_peek(merge->track));) {
        bool is_beginning = record->kind == KERNEL_CALL || record->kind == KERNEL_OWN_CALL;
        if (is_beginning ||
            (!is_stale && tick_at(merge, record->ns - CLOCKS_DIFFER_MOST_NS) > tick))
            break;
        write_oldest(merge);
    }
    be_running(merge, tick);
    end_call(merge, EVENT_INFERRED, tick);
}

/* What happens while the thread waits for us is our doing, down to the calls that we inject. */
static void skip_pause(const struct merge *merge, uint64_t cycles, uint64_t end)
{
    uint64_t start = end - MIN(cycles / merge->nesting->timebase.cycles_per_tick, end);
    write_until(merge, start);
    be_running(merge, start);
    end_call(merge, EVENT_RETURN, start);
    uint32_t processor = merge->track->processor;
    merge->track->preempted_ns = 0;
    bool is_busy = merge->track->has_run;
    for (const struct waiting_record *record; (record = due_by(merge, end));) {
        is_busy &= record->kind == KERNEL_STACK || record->kind == KERNEL_SAMPLE;
        if (record->kind == KERNEL_LOST || record->kind == KERNEL_GAP)
            write_loss(merge, record->number, start);
        if (record->kind == KERNEL_STEPPED)
            merge->track->is_stepped = record->number;
        if (record->kind == KERNEL_SCHEDULED)
            processor = record->number;
        track_drop_oldest(merge->track);
    }
    if (processor != merge->track->processor)
        write_switch(merge, PAYLOAD_SCHEDULED, processor, start);
    merge->tasks->busy_ticks += is_busy ? end - start : 0;
}

static uint64_t tick_of(const struct merge *merge, const struct raw_event *event)
{
    return timebase_tick(&merge->nesting->timebase, event_clock(event));
}

/* Whether event `index` is after `tick`. One with no time goes with the one before it, and those up
 * to `known` are not. */
static bool is_after(const struct merge *merge, const struct raw_event *events, size_t known,
                     size_t index, uint64_t tick)
{
    while (index > known && !event_is_timed(&events[index]))
        index--;
    return index > known && tick_of(merge, &events[index]) >= tick;
}

/* The answer is often near the start, where the events are about to be needed anyway. */
static size_t count_before(const struct merge *merge, const struct raw_event *events, size_t count,
                           uint64_t tick)
{
    size_t before = 0, stride = 1;
    for (; before + stride < count && !is_after(merge, events, before, before + stride, tick);
         stride *= 2)
        before += stride;
    size_t after = MIN(before + stride, count);
    while (after - before > 1) {
        size_t middle = before + (after - before) / 2;
        if (is_after(merge, events, before, middle, tick))
            after = middle;
        else
            before = middle;
    }
    return after;
}

size_t kernel_merge(struct tasks *tasks, struct task *task, const struct raw_event *events,
                    size_t count)
{
    if (!task->track || likely(!track_peek(task->track) && !is_in_kernel(task->track)))
        return count;
    const struct merge merge = merge_for(tasks, task);
    const struct raw_event first = *events;
    uint64_t tick = event_is_timed(&first) ? tick_of(&merge, &first) : task->thread.now;
    if (event_is_mark(&first, MARK_PAUSE))
        skip_pause(&merge, first.stack, tick);
    write_until(&merge, tick);
    leave_kernel(&merge, tick);
    const struct waiting_record *next = track_peek(task->track);
    return next ? count_before(&merge, events, count, tick_at(&merge, next->ns)) : count;
}

uint64_t kernel_merge_prepare(struct tasks *tasks, struct task *task)
{
    if (!tasks->kernel)
        return 0;
    int tid = task->track ? 0 : shared_channel_tid(tasks->shared, task->channel);
    if (tid > 0)
        task->track =
            kernel_feed_claim(tasks->kernel, &tasks->nesting.timebase, tid, task->thread.now);
    bool has_news = task->chunks.count > 1 || task->read < task->newest_size / RAW_EVENT_SIZE;
    return has_news ? kernel_feed_poll(tasks->kernel) : 0;
}

/* Whether the thread's next event may be a pause, or is written already. */
static bool may_be_waiting_for_us(const struct shared *shared, const struct task *task)
{
    const struct channel *channel = &shared->channels[task->channel];
    uint64_t position = channel->position;
    if (task->track->records.count - task->track->first >= MOST_RECORDS_OF_A_WAIT)
        return false;
    uint32_t chunk = position_chunk(position),
             written = chunk_size(chunk) - position_room(position);
    bool has_moved = chunk != task->newest_chunk || written != task->newest_size;
    /* After a wait for a chunk, the pause is its first event. */
    return channel->napped_at == ~position || (chunk && (has_moved || !written));
}

void kernel_merge_idle(struct tasks *tasks, struct task *task)
{
    if (!task->track || !track_peek(task->track) || task->is_parked)
        return;
    /* A copy of the stack shows that the thread has been back in its own code. It doesn't wait, as
     * the process may have to be looked at. */
    uint64_t until_ns = MIN(task->track->last_copy_ns, tasks->kernel->round_ns);
    if (tasks->kernel->is_sweeping)
        until_ns = MAX(until_ns, tasks->kernel->round_ns - IDLE_NS);
    if (track_peek(task->track)->ns > until_ns)
        return;
    /* What follows its end is the kernel's work, or another program's. */
    if (task->exit_tick || task->process->end_tick || may_be_waiting_for_us(tasks->shared, task))
        return;
    const struct merge merge = merge_for(tasks, task);
    write_until(&merge, tick_at(&merge, until_ns));
}

/* An exec ends with a stop, which lasts until we get to it. */
static void pause_for_exec(const struct merge *merge, uint64_t end)
{
    for (const struct waiting_record *record; (record = due_by(merge, end)); write_oldest(merge)) {
        bool is_last =
            record == vector_last(&merge->track->records) || tick_at(merge, record[1].ns) > end;
        if (!is_last || record->kind != KERNEL_BLOCKED)
            continue;
        struct nested_thread *thread = merge->thread;
        thread->now = MAX(thread->now, tick_at(merge, record->ns));
        end = MAX(end, thread->now);
        thread->paused_ticks += end - thread->now;
        thread_emit(merge->nesting, thread, EVENT_PAUSE, end);
        track_drop_oldest(merge->track);
        return;
    }
}

void kernel_merge_end(struct tasks *tasks, struct task *task, uint64_t tick)
{
    if (!task->track)
        return;
    const struct merge merge = merge_for(tasks, task);
    if (task->process->was_replaced)
        pause_for_exec(&merge, tick);
    write_until(&merge, tick);
    kernel_feed_unclaim(tasks->kernel, take(task->track));
    if (!tasks->kernel->claimed_count)
        write_loss(&merge, UINT64_MAX, tick);
}
