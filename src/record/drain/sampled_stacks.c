#include "record/drain/sampled_stacks.h"

#include "isa/calling.h"
#include "source/samples/sampling.h"

/* Both lists are taken from the innermost. */
struct zipper {
    const struct found_frame *found, *found_end;
    sample_stack *frames;
};

/* As in events. A frame whose size is unknown is inside any open call of another function. */
static uint64_t stack_pointer_of(const struct found_frame *found)
{
    return found->callers_stack_pointer ? calling_stack_in_event(found->callers_stack_pointer) : 0;
}

static void take_found(struct zipper *zipper)
{
    if (!zipper->found->is_signal_frame || !zipper->frames->count)
        vector_push(zipper->frames, zipper->found->frame);
    zipper->found++;
}

/* The handler may have a stack of its own, so only the order counts. */
static void take_handler(struct zipper *zipper)
{
    const struct found_frame *signal = zipper->found;
    while (signal < zipper->found_end && !signal->is_signal_frame)
        signal++;
    while (zipper->found < MIN(signal + 1, zipper->found_end))
        take_found(zipper);
}

static void take_open(struct zipper *zipper, const struct stack_frame *open)
{
    uint32_t function = open->symbol - EVENT_ENTER;
    while (zipper->found < zipper->found_end) {
        const struct found_frame *found = zipper->found;
        uint64_t stack_pointer = stack_pointer_of(found);
        if (stack_pointer > open->stack_pointer)
            break;
        take_found(zipper);
        if (found->frame.function == function &&
            (!stack_pointer || stack_pointer == open->stack_pointer))
            return;
    }
    /* A call inside the sampled one is over, though its end was not seen. A zone is not. */
    if (zipper->frames->count || open->stack_pointer & 1)
        vector_push(zipper->frames, (struct sample_frame){function, 0, false});
}

/* False if the stack is too deep: then it has only what is inside the innermost open call. */
static bool zip(struct zipper *zipper, const struct stack *stack)
{
    size_t found = zipper->found_end - zipper->found;
    bool fits = stack->frames.count + found <= SAMPLE_MOST_FRAMES;
    for (size_t i = stack->frames.count; --i;) {
        if (stack->frames.items[i].symbol == FRAME_OF_NO_CALL)
            take_handler(zipper);
        else
            take_open(zipper, &stack->frames.items[i]);
        if (!fits && zipper->frames->count)
            return false;
    }
    while (zipper->found < zipper->found_end)
        take_found(zipper);
    return true;
}

static void reverse(sample_stack *frames)
{
    for (size_t low = 0, high = frames->count; low + 1 < high; low++) {
        struct sample_frame frame = frames->items[low];
        frames->items[low] = frames->items[--high];
        frames->items[high] = frame;
    }
}

void sampled_stacks_write(struct tasks *tasks, struct task *task,
                          const struct waiting_record *record, uint64_t tick)
{
    struct sink sink = nesting_sink(&tasks->nesting);
    struct process *process = task->process;
    sampling_catch_up(tasks->sampling, &process->space, process->pid, &tasks->nesting.timebase,
                      tick);
    const found_frame_list *found =
        sampling_unwind(tasks->sampling, &process->space, sink, task->track->tid, record);
    auto_vector sample_stack frames = {0};
    struct zipper zipper = {found->items, found->items + found->count, &frames};
    struct sample sample = {.thread = task->thread.number, .tick = tick, .ns = record->number};
    sample.flags = !found->count                      ? SAMPLE_IN_PROBE
                   : zip(&zipper, task->thread.stack) ? SAMPLE_IS_WHOLE
                                                      : 0;
    reverse(&frames);
    sample.frames = frames.items;
    sample.depth = frames.count;
    sampling_write(tasks->sampling, sink, sample, &task->owed_ns);
}
