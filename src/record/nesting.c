#include "record/nesting.h"

#define RETURN_ADDRESS_BYTES 8
/* How far below its setjmp a coroutine may have been left by a longjmp. */
#define LONGJMP_MOST_BYTES (64 << 10)
/* A handler that makes the thread call something moves its stack pointer by less than this. */
#define INJECTED_CALL_MOST_BYTES 4096
#define WIDEST_SYMBOL (UINT16_MAX - 1)
/* The fast loop takes no more events than there is room for frames, so keep some. */
#define FRAME_HEADROOM 256
/* Events come from another core's cache, which can be 150 ns away. */
#define EVENTS_AHEAD 128

void nesting_free(struct nesting *nesting)
{
    encoder_free(&nesting->encoder);
    vector_free(&nesting->stack_ids.unused);
    vector_free(&nesting->symbols);
    map_free(&nesting->functions);
}

static uint64_t clock_of(const struct raw_event *event)
{
    uint64_t word;
    memcpy(&word, (const char *)event + 6, sizeof word);
    return word;
}

uint64_t nesting_step_of(const struct nesting *nesting, const struct strand *strand,
                         const struct raw_event *event)
{
    return MAX(timebase_step(&nesting->timebase, clock_of(event)), strand->now);
}

static void enter_lane(struct nesting *nesting, const struct strand *strand)
{
    encoder_enter_lane(&nesting->encoder,
                       (struct lane){strand->thread, strand->stack->id, stack_depth(strand->stack)},
                       strand->now);
}

static void emit(struct nesting *nesting, struct strand *strand, unsigned symbol, uint64_t step)
{
    enter_lane(nesting, strand);
    encoder_add(&nesting->encoder, symbol, step);
    strand->now = step;
}

/* Ends the frames past the first `kept`. */
static void pop_to(struct nesting *nesting, struct strand *strand, size_t kept, unsigned symbol,
                   uint64_t step)
{
    struct stack *stack = strand->stack;
    for (; stack->frames.count > kept; stack->frames.count--) {
        if (vector_last(&stack->frames)->symbol == FRAME_OF_NO_CALL) {
            stack->left_at = vector_pop(&stack->interruptions).left_at;
            continue;
        }
        emit(nesting, strand, symbol, step);
        nesting->inferred_ends += symbol == EVENT_INFERRED;
    }
}

/* The symbol for a call of function `number`, or 0. */
static uint32_t symbol_of(struct nesting *nesting, uint32_t number)
{
    const uint64_t *known = map_find(&nesting->functions, number);
    uint32_t id = known ? *known : nesting->functions.count;
    if (!known && !nesting->introduce(nesting->context, number, id))
        return 0;
    *map_insert(&nesting->functions, number) = id;
    if (nesting->symbols.count <= SITE(SITE_MARK, number))
        vector_resize(&nesting->symbols, SITE(SITE_ENTER, number + 1));
    if (EVENT_ENTER + id <= WIDEST_SYMBOL)
        nesting->symbols.items[SITE(SITE_ENTER, number)] = EVENT_ENTER + id + 1;
    nesting->symbols.items[SITE(SITE_EXIT, number)] = EVENT_RETURN + 1;
    return EVENT_ENTER + id;
}

void nesting_note_lost(struct nesting *nesting, struct strand *strand, uint64_t events)
{
    emit(nesting, strand, EVENT_LOST, strand->now);
    buffer_varint(&nesting->encoder.operands, events);
    nesting->encoder.lost_events += events;
}

static void take_entry(struct nesting *nesting, struct strand *strand,
                       const struct raw_event *event, uint64_t step)
{
    uint32_t symbol = symbol_of(nesting, event->site >> SITE_KIND_BITS);
    if (!symbol) {
        nesting_note_lost(nesting, strand, 1);
        return;
    }
    /* A frame at or below this one is over. One that is nowhere near is on a stack that was called
     * onto. */
    struct stack *stack = strand->stack;
    uint64_t stack_pointer = event->stack;
    size_t kept = stack_frames_kept(stack, stack_pointer + 1, false);
    if (kept)
        pop_to(nesting, strand, kept, EVENT_INFERRED, step);
    /* Calls made from untraced code then take the fast path too. */
    if (vector_last(&stack->frames)->symbol == FRAME_OF_NO_CALL)
        vector_last(&stack->frames)->stack_pointer = (stack_pointer + FRAME_MOST_BYTES / 2) | 1;

    emit(nesting, strand, symbol <= WIDEST_SYMBOL ? symbol : EVENT_ENTER_WIDE, step);
    if (symbol > WIDEST_SYMBOL)
        buffer_varint(&nesting->encoder.operands, symbol - EVENT_ENTER);
    vector_push(&stack->frames, (struct frame){stack_pointer, symbol});
    nesting->encoder.calls++;
    strand->calls++;
}

/* An exit that matches no frame is a jump in disguise, or ends a call that was not seen to start.
 */
static void take_exit(struct nesting *nesting, struct strand *strand, uint64_t stack_pointer,
                      uint64_t step)
{
    const struct stack *stack = strand->stack;
    size_t kept = stack_frames_kept(stack, stack_pointer, false);
    if (!kept || stack->frames.items[kept - 1].stack_pointer != stack_pointer)
        return;
    pop_to(nesting, strand, kept, EVENT_INFERRED, step);
    pop_to(nesting, strand, kept - 1, EVENT_RETURN, step);
}

/* Where a thread goes on after its stack pointer was replaced. */
struct arrival {
    uint64_t stack_pointer;
    bool swaps;   /* the old stack pointer was saved */
    bool returns; /* from the frame just below */
};

static struct arrival arrival_of(const struct raw_event *event)
{
    bool by_return =
        event_is_mark(event, MARK_SWAP_RETURN) || event_is_mark(event, MARK_UNWIND_RETURN);
    bool swaps =
        !event_is_mark(event, MARK_UNWIND_RETURN) && !event_is_mark(event, MARK_UNWIND_JUMP);
    return (struct arrival){event->stack + (by_return ? RETURN_ADDRESS_BYTES : 0), swaps,
                            by_return || swaps};
}

static bool returns_from_top(const struct stack *stack, struct arrival arrival)
{
    return arrival.returns && vector_last(&stack->frames)->stack_pointer + RETURN_ADDRESS_BYTES ==
                                  arrival.stack_pointer;
}

static void unwind(struct nesting *nesting, struct strand *strand, struct arrival arrival,
                   size_t kept, uint64_t step)
{
    if (kept < strand->stack->frames.count)
        pop_to(nesting, strand, kept + 1, EVENT_UNWOUND, step);
    pop_to(nesting, strand, kept,
           returns_from_top(strand->stack, arrival) ? EVENT_RETURN : EVENT_UNWOUND, step);
}

static struct stack *find_suspended(const struct strand *strand, struct arrival arrival)
{
    return suspended_find(strand->suspended, arrival.stack_pointer,
                          arrival.swaps ? SWITCH_MOST_BYTES : LONGJMP_MOST_BYTES);
}

/* Takes a longjmp or an exception. False if it is a switch to another stack. */
static bool take_unwinding(struct nesting *nesting, struct strand *strand, struct arrival arrival,
                           uint64_t step)
{
    struct stack *stack = strand->stack;
    /* A way out that follows a load of the stack pointer may be reached without one too. */
    if (!stack->left_at) {
        if (returns_from_top(stack, arrival))
            pop_to(nesting, strand, stack->frames.count - 1, EVENT_RETURN, step);
        return true;
    }
    if (arrival.swaps && !returns_from_top(stack, arrival) &&
        arrival.stack_pointer - stack->left_at > SWITCH_MOST_BYTES)
        return false;
    const struct stack *other = find_suspended(strand, arrival);
    if (other && (other->left_at > stack->left_at || arrival.stack_pointer < stack->left_at))
        return false;
    size_t kept = stack_frames_kept(stack, arrival.stack_pointer, true);
    /* A jump that goes down from the innermost frame, to no stack that we know, stays in that
     * frame. */
    if (!kept && !arrival.returns && !other &&
        vector_last(&stack->frames)->stack_pointer - arrival.stack_pointer <= LONGJMP_MOST_BYTES)
        kept = stack->frames.count;
    if (!kept)
        return false;
    unwind(nesting, strand, arrival, kept, step);
    stack->left_at = 0;
    return true;
}

/* The frames of a stack that no thread will come back to end as if this thread visited it. */
static void abandon(struct nesting *nesting, struct strand *strand, struct stack *stack,
                    unsigned symbol)
{
    struct strand visitor = {
        .thread = strand->thread, .stack = stack, .now = MAX(strand->now, stack->suspended_step)};
    pop_to(nesting, &visitor, 1, symbol, visitor.now);
    strand->now = visitor.now;
    if (strand->stack)
        enter_lane(nesting, strand);
    stack_free(&nesting->stack_ids, stack);
}

/* The index of the innermost signal's frame, or 0. */
static size_t signal_frame(const struct stack *stack)
{
    size_t index = stack->interruptions.count ? stack->frames.count - 1 : 0;
    while (index && stack->frames.items[index].symbol != FRAME_OF_NO_CALL)
        index--;
    return index;
}

/* False if the handler has changed the context to another stack's. */
static bool take_signal_return(struct nesting *nesting, struct strand *strand,
                               uint64_t stack_pointer, uint64_t step)
{
    size_t frame = signal_frame(strand->stack);
    if (!frame)
        return true;
    uint64_t interrupted = vector_last(&strand->stack->interruptions)->stack_pointer;
    if (stack_pointer - interrupted + INJECTED_CALL_MOST_BYTES >
        INJECTED_CALL_MOST_BYTES + SWITCH_MOST_BYTES)
        return false;
    pop_to(nesting, strand, frame, EVENT_INFERRED, step);
    return true;
}

void nesting_switch(struct nesting *nesting, struct strand *strand, const struct raw_event *event)
{
    uint64_t step = nesting_step_of(nesting, strand, event);
    struct stack *old = strand->stack;
    if (event_is_mark(event, MARK_SIGNAL_RETURN)) {
        uint64_t interrupted = vector_last(&old->interruptions)->stack_pointer;
        pop_to(nesting, strand, signal_frame(old), EVENT_INFERRED, step);
        old->left_at = interrupted;
    }
    struct arrival arrival = arrival_of(event);
    struct stack *resumed = find_suspended(strand, arrival);
    if (resumed)
        suspended_remove(strand->suspended, resumed);
    strand->stack = resumed ? resumed : stack_new(&nesting->stack_ids);
    strand->now = MAX(step, strand->stack->suspended_step);
    old->suspended_step = strand->now;
    enter_lane(nesting, strand);

    size_t kept = resumed ? stack_frames_kept(resumed, arrival.stack_pointer, true) : 0;
    if (kept)
        unwind(nesting, strand, arrival, kept, strand->now);
    strand->stack->left_at = 0;
    if (old->frames.count == 1) {
        stack_free(&nesting->stack_ids, old);
        return;
    }
    struct stack *replaced = suspended_add(strand->suspended, old);
    if (replaced)
        abandon(nesting, strand, replaced, EVENT_INFERRED);
}

static void take_pause(struct nesting *nesting, struct strand *strand, uint64_t cycles,
                       uint64_t step)
{
    uint64_t steps = MIN(cycles / nesting->timebase.cycles_per_step, step - strand->now);
    strand->now = step - steps;
    strand->paused_steps += steps;
    emit(nesting, strand, EVENT_PAUSE, step);
}

/* False for an event that the caller must take. */
static bool take_mark(struct nesting *nesting, struct strand *strand, const struct raw_event *event,
                      uint64_t step)
{
    struct stack *stack = strand->stack;
    switch (event->site >> SITE_KIND_BITS) {
    case MARK_LEAVE:
        stack->left_at = event->stack;
        return true;
    case MARK_SWAP_RETURN:
    case MARK_SWAP_JUMP:
    case MARK_UNWIND_RETURN:
    case MARK_UNWIND_JUMP:
        return take_unwinding(nesting, strand, arrival_of(event), step);
    case MARK_SIGNAL:
        vector_push(&stack->interruptions, (struct interruption){event->stack, stack->left_at});
        vector_push(&stack->frames, (struct frame){1, FRAME_OF_NO_CALL});
        return true;
    case MARK_SIGNAL_RETURN:
        return take_signal_return(nesting, strand, event->stack, step);
    case MARK_PAUSE:
        take_pause(nesting, strand, event->stack, step);
        return true;
    case MARK_FILLER:
        return true;
    case MARK_COST:
        calibration_add(&nesting->calibration, event->stack);
        return true;
    case MARK_SPAWN:
    case MARK_THREAD_EXIT:
    case MARK_PROCESS_EXIT:
        return false;
    default:
        nesting_note_lost(nesting, strand, 1);
        return true;
    }
}

static bool take_with_care(struct nesting *nesting, struct strand *strand,
                           const struct raw_event *event)
{
    uint64_t step = nesting_step_of(nesting, strand, event);
    switch (event->site & ((1 << SITE_KIND_BITS) - 1)) {
    case SITE_ENTER:
        take_entry(nesting, strand, event, step);
        return true;
    case SITE_EXIT:
        take_exit(nesting, strand, event->stack, step);
        return true;
    case SITE_MARK:
        return take_mark(nesting, strand, event, step);
    default:
        nesting_note_lost(nesting, strand, 1);
        return true;
    }
}

struct plain_run {
    const uint16_t *known; /* as in struct nesting */
    size_t known_count;
    /* A step's edge at or before the first event, and 2^64 steps a cycle. Both are scaled for a
     * clock in the top bits of a word, where it wraps by itself. */
    uint64_t edge, reciprocal;
    uint16_t *symbols;
    uint8_t *deltas;
    struct frame *top;
    uint64_t elapsed;
};

/* Takes plain calls and returns. Which of the two comes next can't be predicted, so no branch asks:
 * the only ones are for the rare event that needs care. */
__attribute__((noinline)) static size_t run_plain(struct plain_run *run,
                                                  const struct raw_event *event, size_t count)
{
    const struct plain_run fixed = *run;
    struct frame *top = run->top;
    uint64_t elapsed = 0;
    size_t taken = 0;
    for (; taken < count; taken++, event++) {
        __builtin_prefetch(event + EVENTS_AHEAD);
        uint64_t site = event->site, stack_pointer = event->stack, exits = site & 1, clock;
        if (unlikely(site >= fixed.known_count))
            break;
        memcpy(&clock, (const char *)event + offsetof(struct raw_event, site) - sizeof clock,
               sizeof clock);
        uint64_t step = (unsigned __int128)(clock - fixed.edge) * fixed.reciprocal >> 64;
        uint64_t delta = step - elapsed, below_top = top->stack_pointer - stack_pointer;
        int32_t symbol = fixed.known[site] - 1;
        if (unlikely(symbol < 0) || unlikely(delta >= DELTA_LONG) ||
            unlikely(below_top + (exits - 1) > ((exits - 1) & FRAME_MOST_BYTES)))
            break;
        top[1].stack_pointer = stack_pointer;
        top[1].symbol = symbol;
        top += 1 - 2 * (ptrdiff_t)exits;
        fixed.symbols[taken] = symbol;
        fixed.deltas[taken] = delta;
        elapsed = step;
    }
    run->top = top;
    run->elapsed = elapsed;
    return taken;
}

static size_t take_plain(struct nesting *nesting, struct strand *strand,
                         const struct raw_event *events, size_t count)
{
    const struct timebase *timebase = &nesting->timebase;
    const unsigned spare_bits = 64 - EVENT_CLOCK_BITS;
    struct encoder *encoder = &nesting->encoder;
    struct stack *stack = strand->stack;
    enter_lane(nesting, strand);
    vector_reserve(&stack->frames, stack->frames.count + MIN(count, FRAME_HEADROOM));
    count = MIN(MIN(count, stack->frames.capacity - stack->frames.count),
                BLOCK_MOST_EVENTS - encoder->count);
    struct plain_run run = {
        .known = nesting->symbols.items,
        .known_count = nesting->symbols.count,
        .edge = (timebase->origin + strand->now * timebase->cycles_per_step) << spare_bits,
        .reciprocal = (timebase->reciprocal >> spare_bits) + 1,
        .symbols = encoder->symbols + encoder->count,
        .deltas = encoder->deltas + encoder->count,
        .top = vector_last(&stack->frames),
    };
    size_t taken = run_plain(&run, events, count);
    ptrdiff_t deeper = run.top - vector_last(&stack->frames);
    size_t calls = (taken + deeper) / 2;
    stack->frames.count += deeper;
    encoder->count += taken;
    encoder->calls += calls;
    encoder->now = strand->now += run.elapsed;
    strand->calls += calls;
    return taken;
}

size_t nesting_take(struct nesting *nesting, struct strand *strand, const struct raw_event *events,
                    size_t count)
{
    size_t taken = 0;
    while (taken < count) {
        taken += take_plain(nesting, strand, events + taken, count - taken);
        if (taken == count)
            break;
        struct raw_event event = events[taken];
        if (!take_with_care(nesting, strand, &event))
            break;
        taken++;
    }
    return taken;
}

void nesting_begin(struct nesting *nesting, struct strand *strand, const struct strand *parent,
                   uint64_t step)
{
    struct stack *stack = strand->stack = stack_new(&nesting->stack_ids);
    strand->now = step;
    enter_lane(nesting, strand);
    for (size_t i = 1; parent && i < parent->stack->frames.count; i++) {
        struct frame frame = parent->stack->frames.items[i];
        if (frame.symbol == FRAME_OF_NO_CALL) {
            struct interruption same =
                parent->stack->interruptions.items[stack->interruptions.count];
            vector_push(&stack->interruptions, same);
        } else {
            emit(nesting, strand, EVENT_INHERIT, step);
            buffer_varint(&nesting->encoder.operands, frame.symbol - EVENT_ENTER);
        }
        vector_push(&stack->frames, frame);
    }
}

void nesting_end(struct nesting *nesting, struct strand *strand, enum event_symbol symbol,
                 bool with_suspended, uint64_t step)
{
    pop_to(nesting, strand, 1, symbol, MAX(step, strand->now));
    for (struct stack *stack = with_suspended ? suspended_take_all(strand->suspended) : NULL, *next;
         stack; stack = next) {
        next = stack->next;
        abandon(nesting, strand, stack, symbol);
    }
    stack_free(&nesting->stack_ids, strand->stack);
    strand->stack = NULL;
}
