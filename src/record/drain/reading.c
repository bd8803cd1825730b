#include "record/drain/reading.h"

#include "isa/clock.h"
#include "record/drain/flight.h"
#include "record/drain/kernel_merge.h"
#include "record/drain/zones.h"
#include "sys/thread.h"
#include "target/shared_memory.h"

/* A waiting thread is woken for this much room, which lasts it a while. */
#define WAKING_BYTES (8 * LARGE_CHUNK_SIZE)

/* Finds the chunks that the thread has taken since we last looked. Each names the one before it.
 * False if they can't be its own. */
static bool find_new_chunks(struct tasks *tasks, struct task *task)
{
    struct shared *shared = tasks->shared;
    task->has_ended = shared->channels[task->channel].ended;
    uint64_t position = shared->channels[task->channel].position;
    uint32_t newest = position_chunk(position), room = position_room(position);
    if (!newest || newest > CHUNK_COUNT || room > chunk_size(newest))
        return !position && !task->newest_chunk;
    auto_vector VECTOR(uint32_t) chunks = {0};
    for (uint32_t chunk = newest; chunk != task->newest_chunk; chunk = shared->chunk_links[chunk]) {
        if (!chunk || chunk > CHUNK_COUNT || tasks->chunk_is_taken[chunk])
            return false;
        tasks->chunk_is_taken[chunk] = true;
        vector_push(&chunks, chunk);
    }
    /* The counter may have jumped since the round began. */
    if (chunks.count || task->newest_size != chunk_size(newest) - room)
        tasks->nesting.latest_tick = timebase_now(&tasks->nesting.timebase);
    if (chunks.count) {
        vector_append(&chunks, task->chunks.items, task->chunks.count);
        task->chunks.count = 0;
        vector_append(&task->chunks, chunks.items, chunks.count);
    }
    task->newest_chunk = newest;
    task->newest_size = chunk_size(newest) - room;
    return true;
}

static void park(struct tasks *tasks, struct task *task, const struct raw_event *event)
{
    task->is_parked = true;
    task->parked = *event;
    task->parked_tick = nesting_tick_of(&tasks->nesting, &task->thread, event);
}

static void take_special(struct tasks *tasks, struct task *task, struct raw_event event)
{
    uint64_t tick = nesting_tick_of(&tasks->nesting, &task->thread, &event);
    if (event_is_mark(&event, MARK_SPAWN))
        tasks_take_spawn(tasks, task, event.stack, tick);
    else if (event_is_mark(&event, MARK_THREAD_EXIT))
        task->exit_tick = tick;
    else if (event_is_mark(&event, MARK_PROCESS_EXIT))
        task->process->end_tick = tick;
    else if (event_is_mark(&event, MARK_SIGNAL_RETURN) && !task->thread.stack->interruptions.count)
        tasks->nesting.is_garbled = true; /* it has changed since it was found special */
    else if (task->process->threads == 1 && !event_is_zone(&event))
        nesting_change_stack(&tasks->nesting, &task->thread, &event);
    else
        park(tasks, task, &event);
}

void reading_tick(struct shared *shared)
{
    shared->heartbeat++;
    if (shared->has_coarse_clock || shared->some_lack_counter)
        atomic_store_explicit(&shared->coarse_cycles, cycles_now(), memory_order_relaxed);
}

/* A line that the writer's core still shared with ours would escape its prefetch, and stall its
 * next store there for a round trip between the two. Where they have no cache in common, that
 * triples the cost of a call. Only a real store takes the line away; a prefetch for writing
 * doesn't. And blank events can't be taken for calls a second time. */
void reading_free_chunk(struct shared *shared, uint32_t chunk)
{
    memset((char *)shared + chunk_end(chunk) - chunk_size(chunk), 0, chunk_size(chunk));
    chunk_give_back(shared, chunk);
}

static void give_back(struct tasks *tasks, uint32_t chunk)
{
    struct shared *shared = tasks->shared;
    tasks->chunk_is_taken[chunk] = false;
    struct encoder own = nesting_pass_turn(&tasks->nesting);
    reading_free_chunk(shared, chunk);
    reading_tick(shared);
    nesting_await_turn(&tasks->nesting, &own);
    tasks->returned_bytes += chunk_size(chunk);
    if (tasks->returned_bytes < WAKING_BYTES)
        return;
    tasks->returned_bytes = 0;
    if (atomic_exchange(&shared->sleepers, 0) && bell_wake_one(&shared->sleepers))
        shared->sleepers = 1;
}

void reading_rest(struct shared *shared, uint32_t bell, uint64_t most_ns)
{
    if (atomic_exchange(&shared->sleepers, 0))
        bell_wake(&shared->sleepers);
    bell_wait(&shared->hungry, bell, most_ns);
}

void reading_flush(struct nesting *nesting)
{
    if (!nesting->encoder.runs.count)
        return;
    struct encoder own = nesting_pass_turn(nesting);
    struct packed_block block = encoder_pack(&own);
    nesting_await_turn(nesting, &own);
    encoder_hand_on(&nesting->encoder, block);
}

/* Reads until the thread has no more, or parks. Returns how many events that was. */
static uint64_t read_task(struct tasks *tasks, struct task *task)
{
    struct shared *shared = tasks->shared;
    uint64_t total = 0;
    while (task->chunks.count && !task->is_parked && !tasks->nesting.is_garbled) {
        uint32_t chunk = *vector_last(&task->chunks);
        bool is_newest = task->chunks.count == 1;
        uint32_t count =
            (is_newest ? task->newest_size : chunk_size(chunk)) / sizeof(struct raw_event);
        const struct raw_event *events =
            (const void *)((char *)shared + chunk_end(chunk) - chunk_size(chunk));
        if (task->read < count) {
            if (tasks->nesting.encoder.count + count > BLOCK_MOST_EVENTS)
                reading_flush(&tasks->nesting);
            count = task->read + kernel_merge(tasks, task, events + task->read, count - task->read);
            size_t taken = nesting_take(&tasks->nesting, &task->thread, events + task->read,
                                        count - task->read);
            task->read += taken;
            total += taken + 1;
            tasks->has_met_special |= task->read < count;
            if (task->read < count && tasks->nesting.turn)
                break;
            if (task->read < count)
                take_special(tasks, task, events[task->read++]);
        } else if (is_newest) {
            break;
        } else {
            task->chunks.count--;
            task->read = 0;
            give_back(tasks, chunk);
            if (tasks->limited_flight)
                flight_keep_segment_short(tasks->limited_flight);
        }
    }
    if (task->thread.is_renamed)
        tasks_describe(tasks, task);
    task->thread.is_renamed = false;
    kernel_merge_idle(tasks, task);
    return total;
}

uint64_t reading_take_task(struct tasks *tasks, struct task *task)
{
    tasks->nesting.is_garbled |= !find_new_chunks(tasks, task);
    uint64_t total = kernel_merge_prepare(tasks, task);
    return total + read_task(tasks, task);
}

static void unpark(struct tasks *tasks, struct task *task)
{
    task->is_parked = false;
    if (!event_is_zone(&task->parked))
        nesting_change_stack(&tasks->nesting, &task->thread, &task->parked);
    else if (!nesting_take(&tasks->nesting, &task->thread, &task->parked, 1))
        nesting_note_lost(&tasks->nesting, &task->thread, 1);
}

/* A binary heap of the parked threads, the earliest first. */
typedef VECTOR(struct task *) task_heap;

static void heap_add(task_heap *heap, struct task *task)
{
    size_t at = heap->count;
    vector_push(heap, task);
    for (; at && heap->items[(at - 1) / 2]->parked_tick > task->parked_tick; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = task;
}

static struct task *heap_take(task_heap *heap)
{
    struct task *first = heap->items[0], *last = vector_pop(heap);
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count &&
                 heap->items[child + 1]->parked_tick < heap->items[child]->parked_tick;
        if (heap->items[child]->parked_tick >= last->parked_tick)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return first;
}

/* A stack is left before it is resumed, perhaps by another thread. So stack changes are taken in
 * the order of time, and only those from before this round looked at any thread. */
uint64_t reading_take_all(struct tasks *tasks, uint64_t round_tick)
{
    auto_vector task_heap parked = {0};
    uint64_t total = 0;
    tasks->busy_count = 0;
    tasks->has_met_special = false;
    for (size_t seen = 0;;) {
        struct task *task;
        if (seen < tasks->live.count) {
            task = tasks->live.items[seen++];
            uint64_t events = reading_take_task(tasks, task);
            tasks->busy_count += events >= BUSY_EVENTS;
            total += events;
        } else if (parked.count && parked.items[0]->parked_tick < round_tick) {
            task = heap_take(&parked);
            unpark(tasks, task);
            total += read_task(tasks, task);
        } else {
            tasks->has_met_special |= parked.count > 0;
            return total;
        }
        if (task->is_parked)
            heap_add(&parked, task);
    }
}
