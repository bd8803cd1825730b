#include "record/drain/nesting.h"

#include "record/drain/jumps.h"
#include "record/drain/libcalls.h"
#include "record/drain/tail_calls.h"
#include "record/drain/zones.h"

/* The fast loop takes no more events than there is room for frames, so keep some; and for a thread
 * that is busy, enough for a chunk. */
#define FRAME_HEADROOM 256
#define BUSY_CALLS (1 << 20)
/* So many take longer than passing the turn does. */
#define LONG_RUN_EVENTS 128
/* Far more than two readings of a sound counter are ever out of order. */
#define CLOCK_SLACK_CYCLES 4096

void nesting_free(struct nesting *nesting)
{
    encoder_free(&nesting->encoder);
    vector_free(&nesting->stack_ids.unused);
    vector_free(&nesting->symbols);
    vector_each (table, &nesting->old_tables)
        free(*table);
    vector_free(&nesting->old_tables);
    map_free(&nesting->functions);
    vector_free(&nesting->libcalls);
    vector_free(&nesting->entries);
    vector_free(&nesting->verdicts.by_id);
    map_free(&nesting->block_counts);
    map_free(&nesting->libcall_symbols);
    zones_free(&nesting->zones);
    block_logs_free(&nesting->block_logs);
}

static bool is_yet_to_come(const struct nesting *nesting, uint64_t tick)
{
    return nesting->latest_tick && tick > nesting->latest_tick + CLOCK_SLACK_CYCLES;
}

uint64_t nesting_tick_of(const struct nesting *nesting, const struct nested_thread *thread,
                         const struct raw_event *event)
{
    if (!event->clock_low && !event->clock_high)
        return thread->now;
    uint64_t tick = timebase_tick(&nesting->timebase, event_clock(event));
    return MAX(is_yet_to_come(nesting, tick) ? nesting->latest_tick : tick, thread->now);
}

void thread_enter_lane(struct nesting *nesting, const struct nested_thread *thread)
{
    encoder_enter_lane(&nesting->encoder,
                       (struct lane){thread->number, thread->stack->id, stack_depth(thread->stack)},
                       thread->now);
}

void thread_emit(struct nesting *nesting, struct nested_thread *thread, unsigned symbol,
                 uint64_t tick)
{
    thread_enter_lane(nesting, thread);
    encoder_add(&nesting->encoder, symbol, tick);
    thread->now = tick;
}

void thread_call(struct nesting *nesting, struct nested_thread *thread, struct stack_frame frame,
                 uint64_t tick)
{
    bool is_wide = frame.symbol > WIDEST_SYMBOL;
    thread_emit(nesting, thread, is_wide ? EVENT_ENTER_WIDE : frame.symbol, tick);
    if (is_wide)
        buffer_varint(&nesting->encoder.operands, frame.symbol - EVENT_ENTER);
    vector_push(&thread->stack->frames, frame);
    nesting->encoder.calls++;
    thread->calls++;
    struct function_pace *pace = verdicts_pace_of(&nesting->verdicts, frame.symbol - EVENT_ENTER);
    if (pace) {
        pace->last_tick = tick;
        thread->burst_calls += pace->standing == STANDING_COUNTED;
        thread->paced_events += pace->standing == STANDING_OPEN ? 2 : 0;
    }
    if (nesting->triggers)
        triggers_enter(nesting->triggers, thread->stack, tick);
}

void thread_inherit(struct nesting *nesting, struct nested_thread *thread, struct stack_frame frame,
                    uint64_t tick)
{
    thread_emit(nesting, thread, EVENT_INHERIT, tick);
    buffer_varint(&nesting->encoder.operands, frame.symbol - EVENT_ENTER);
    vector_push(&thread->stack->frames, frame);
}

void thread_pop_to(struct nesting *nesting, struct nested_thread *thread, size_t kept,
                   unsigned symbol, uint64_t tick)
{
    struct stack *stack = thread->stack;
    uint64_t end = tick, chain = 0;
    for (; stack->frames.count > kept; stack->frames.count--) {
        const struct stack_frame *top = vector_last(&stack->frames);
        /* A chain whose return had no probe ends where it was last seen. */
        if (top->heads_for && symbol == EVENT_INFERRED)
            end = MIN(MAX(stack->jumped_tick, thread->now), tick);
        else if (top->stack_pointer != chain)
            end = tick;
        chain = top->stack_pointer;
        if (vector_last(&stack->frames)->symbol == FRAME_OF_NO_CALL) {
            stack->left_at = vector_pop(&stack->interruptions).left_at;
            continue;
        }
        thread_emit(nesting, thread, symbol, end);
        struct function_pace *pace =
            verdicts_pace_of(&nesting->verdicts, vector_last(&stack->frames)->symbol - EVENT_ENTER);
        if (pace)
            verdicts_take_return(&nesting->verdicts, pace, end);
        if (stack->timed.count)
            triggers_leave(nesting->triggers, stack, end);
        nesting->inferred_ends += symbol == EVENT_INFERRED;
    }
}

void nesting_grow_table(struct nesting *nesting, plain_table *table, size_t least)
{
    if (least <= table->count)
        return;
    size_t count = MAX(least, 2 * table->count);
    uint16_t *old = table->items, *grown = allocate(count, sizeof *grown);
    if (old)
        memcpy(grown, old, table->count * sizeof *old);
    vector_push(&nesting->old_tables, old);
    table->items = grown;
    table->count = table->capacity = count;
}

uint32_t nesting_symbol_of(struct nesting *nesting, uint32_t number)
{
    const uint64_t *known = map_find(&nesting->functions, number);
    uint32_t id = known ? *known : nesting->functions.count;
    if (known && verdicts_pace_of(&nesting->verdicts, id))
        return EVENT_ENTER + id;
    if (!known && !nesting->introduce(nesting->context, number, id))
        return 0;
    *map_insert(&nesting->functions, number) = id;
    nesting_grow_table(nesting, &nesting->symbols, SITE(SITE_ENTER, number + 1));
    bool is_paced = verdicts_introduce(&nesting->verdicts, number, id);
    if ((nesting->triggers && triggers_introduce(nesting->triggers, number, id)) || is_paced)
        return EVENT_ENTER + id;
    if (EVENT_ENTER + id <= WIDEST_SYMBOL && !libcall_of(nesting, number))
        nesting->symbols.items[SITE(SITE_ENTER, number)] = EVENT_ENTER + id + 1;
    nesting->symbols.items[SITE(SITE_EXIT, number)] = EVENT_RETURN + 1;
    return EVENT_ENTER + id;
}

void nesting_note_lost(struct nesting *nesting, struct nested_thread *thread, uint64_t events)
{
    thread_emit(nesting, thread, EVENT_LOST, thread->now);
    buffer_varint(&nesting->encoder.operands, events);
    nesting->encoder.lost_events += events;
}

void thread_enter(struct nesting *nesting, struct nested_thread *thread, uint32_t symbol,
                  uint64_t stack_pointer, uint64_t tick)
{
    /* A frame at or below this one is over. One that is nowhere near is on a stack that was called
     * onto. */
    struct stack *stack = thread->stack;
    size_t kept = stack_frames_kept(stack, stack_pointer + 1, false);
    if (kept)
        thread_pop_to(nesting, thread, kept, EVENT_INFERRED, tick);
    /* Calls made from untraced code then take the fast path too. */
    if (vector_last(&stack->frames)->symbol == FRAME_OF_NO_CALL)
        vector_last(&stack->frames)->stack_pointer = (stack_pointer + FRAME_MOST_BYTES / 2) | 1;
    thread_call(nesting, thread, (struct stack_frame){stack_pointer, .symbol = symbol}, tick);
}

static void take_entry(struct nesting *nesting, struct nested_thread *thread,
                       const struct raw_event *event, uint64_t tick)
{
    nesting->is_garbled |= !event->stack;
    if (!event->stack ||
        libcalls_hide_entry(nesting, thread, event->site >> SITE_KIND_BITS, event->stack))
        return;
    uint32_t symbol = nesting_symbol_of(nesting, event->site >> SITE_KIND_BITS);
    if (!symbol) {
        nesting_note_lost(nesting, thread, 1);
        return;
    }
    const struct stack_frame *top = vector_last(&thread->stack->frames);
    if (top->stack_pointer == event->stack &&
        tail_calls_lead_to(nesting, top, event->site >> SITE_KIND_BITS))
        tail_calls_enter(nesting, thread, symbol, tick);
    else
        thread_enter(nesting, thread, symbol, event->stack, tick);
}

/* An exit that matches no frame is a jump in disguise, or ends a call that was counted or not seen
 * to start. `number` is its function, or NO_INDEX. */
static void take_exit(struct nesting *nesting, struct nested_thread *thread, uint64_t stack_pointer,
                      uint32_t number, uint64_t tick)
{
    struct stack *stack = thread->stack;
    libcalls_end_hidden(stack, stack_pointer);
    size_t kept = stack_frames_kept(stack, stack_pointer, false);
    if (!kept || stack->frames.items[kept - 1].stack_pointer != stack_pointer ||
        stack_pointer & 1) {
        thread->paced_events += !nesting->has_libcalls;
        return;
    }
    const struct stack_frame *frame = &stack->frames.items[kept - 1];
    bool is_its_return =
        !frame->heads_for || number == NO_INDEX || tail_calls_lead_to(nesting, frame, number);
    if (kept < stack->frames.count && is_its_return)
        zones_take_return(nesting, thread, kept, tick);
    else
        thread_pop_to(nesting, thread, stack_below_chain(stack, kept),
                      is_its_return ? EVENT_RETURN : EVENT_INFERRED, tick);
}

static void take_pause(struct nesting *nesting, struct nested_thread *thread, uint64_t cycles,
                       uint64_t tick)
{
    uint64_t ticks = MIN(cycles / nesting->timebase.cycles_per_tick, tick - thread->now);
    thread->now = tick - ticks;
    thread->paused_ticks += ticks;
    thread_emit(nesting, thread, EVENT_PAUSE, tick);
}

/* False for an event that the caller must take. */
static bool take_mark(struct nesting *nesting, struct nested_thread *thread,
                      const struct raw_event *event, uint64_t tick)
{
    struct stack *stack = thread->stack;
    switch ((event->site >> SITE_KIND_BITS) % (1 << MARK_KIND_BITS)) {
    case MARK_LEAVE:
        jumps_take_leave(thread, event->stack);
        return true;
    case MARK_SIGHTINGS:
        likeness_add(&thread->seen, event->stack);
        return true;
    case MARK_OUTER_TAIL_CALL:
    case MARK_INNER_TAIL_CALL:
        libcalls_take_tail_call(nesting, thread, event);
        return true;
    case MARK_CALLER:
        libcalls_take_caller(nesting, thread, event->stack);
        return true;
    case MARK_SWAP_RETURN:
    case MARK_SWAP_JUMP:
    case MARK_UNWIND_RETURN:
    case MARK_UNWIND_JUMP:
        libcalls_end_hidden(stack, event->stack);
        return jumps_take_arrival(nesting, thread, event, tick);
    case MARK_SIGNAL:
        vector_push(&stack->interruptions, (struct interruption){event->stack, stack->left_at});
        vector_push(&stack->frames, (struct stack_frame){.stack_pointer = 1});
        return true;
    case MARK_SIGNAL_RETURN:
        return jumps_take_signal_return(nesting, thread, event->stack, tick);
    case MARK_PAUSE:
        take_pause(nesting, thread, event->stack, tick);
        return true;
    case MARK_LOST:
        nesting_note_lost(nesting, thread, event->stack);
        return true;
    case MARK_FILLER:
        return true;
    case MARK_COST:
        calibration_add(&nesting->calibration, event->stack);
        return true;
    case MARK_TAIL_CALL:
        if (!tail_calls_take_mark(thread, event, tick))
            take_exit(nesting, thread, event->stack, NO_INDEX, tick);
        return true;
    case MARK_CALL_END:
        take_exit(nesting, thread, event->stack, NO_INDEX, tick);
        return true;
    case MARK_BLOB:
        blob_begin(nesting, thread, event, tick);
        return true;
    case MARK_SPAWN:
    case MARK_THREAD_EXIT:
    case MARK_PROCESS_EXIT:
        return false;
    default:
        nesting->is_garbled = true;
        nesting_note_lost(nesting, thread, 1);
        return true;
    }
}

static bool take_with_care(struct nesting *nesting, struct nested_thread *thread,
                           const struct raw_event *event)
{
    uint64_t tick = nesting_tick_of(nesting, thread, event);
    switch (event->site & ((1 << SITE_KIND_BITS) - 1)) {
    case SITE_ENTER:
        take_entry(nesting, thread, event, tick);
        return true;
    case SITE_EXIT:
        take_exit(nesting, thread, event->stack, event->site >> SITE_KIND_BITS, tick);
        return true;
    case SITE_MARK:
        return take_mark(nesting, thread, event, tick);
    default:
        nesting_note_lost(nesting, thread, 1);
        return true;
    }
}

static size_t run_out_of_turn(struct nesting *nesting, struct plain_run *run,
                              const struct raw_event *events, size_t count)
{
    struct encoder own = nesting_pass_turn(nesting);
    size_t taken = plain_run_take(run, events, count);
    nesting_await_turn(nesting, &own);
    return taken;
}

static size_t take_plain(struct nesting *nesting, struct nested_thread *thread,
                         const struct raw_event *events, size_t count)
{
    const struct timebase *timebase = &nesting->timebase;
    const unsigned spare_bits = 64 - EVENT_CLOCK_BITS;
    struct encoder *encoder = &nesting->encoder;
    struct stack *stack = thread->stack;
    thread_enter_lane(nesting, thread);
    vector_reserve(&stack->frames,
                   stack->frames.count +
                       (thread->calls < BUSY_CALLS ? MIN(count, FRAME_HEADROOM) : count));
    count = MIN(MIN(count, stack->frames.capacity - stack->frames.count),
                BLOCK_MOST_EVENTS - encoder->count);
    /* Else a chain may hold a call whose end is of interest. */
    bool has_plain_chains =
        !nesting->triggers && !nesting->verdicts.shared && !nesting->has_libcalls;
    struct plain_run run = {
        .known = nesting->symbols.items,
        .known_count = nesting->symbols.count,
        .edge = (timebase->origin + thread->now * timebase->cycles_per_tick) << spare_bits,
        .reciprocal = (timebase->reciprocal >> spare_bits) + 1,
        .symbols = encoder->symbols + encoder->count,
        .deltas = encoder->deltas + encoder->count,
        .top = vector_last(&stack->frames),
        .has_brief_calls = nesting->has_brief_calls,
        .entries = nesting->entries.items,
        .entry_count = has_plain_chains ? nesting->entries.count : 0,
        .spare_symbols = BLOCK_MOST_EVENTS - encoder->count - count,
    };
    size_t taken = nesting->turn && thread->runs_plain
                       ? run_out_of_turn(nesting, &run, events, count)
                       : plain_run_take(&run, events, count);
    thread->runs_plain = taken >= LONG_RUN_EVENTS || (thread->runs_plain && taken == count);
    ptrdiff_t deeper = run.top - vector_last(&stack->frames);
    size_t written = run.symbols - (encoder->symbols + encoder->count),
           calls = (written + deeper) / 2;
    stack->frames.count += deeper;
    encoder->count += written;
    encoder->calls += calls;
    encoder->now = thread->now += run.elapsed;
    thread->calls += calls;
    return taken;
}

static size_t take_some(struct nesting *nesting, struct nested_thread *thread,
                        const struct raw_event *events, size_t count)
{
    struct raw_event event = *events;
    if (event_is_block_log(&event))
        return block_logs_take(nesting, thread, events, count);
    if (event_is_zone(&event))
        return zones_take(nesting, thread, events, count);
    if (event_is_mark(&event, MARK_BLOB_DATA))
        return blob_take_data(nesting, thread, events, count);
    if (event.site == SITE_OF_COUNT)
        return counts_take(nesting, thread, events, count);
    bool may_be_plain = event.site < nesting->symbols.count && nesting->symbols.items[event.site] &&
                        !thread->stack->ended_zone;
    size_t taken = may_be_plain ? take_plain(nesting, thread, events, count) : 0;
    return taken ? taken : take_with_care(nesting, thread, &event);
}

static bool is_timed_probe(const struct raw_event *event)
{
    return event->site % (1 << SITE_KIND_BITS) <= SITE_EXIT && event_is_timed(event);
}

static bool follows_badly(const struct nesting *nesting, const struct raw_event *event)
{
    return is_timed_probe(event) && is_timed_probe(event - 1) &&
           (cycles_between(event_clock(event - 1), event_clock(event)) < -CLOCK_SLACK_CYCLES ||
            is_yet_to_come(nesting, timebase_tick(&nesting->timebase, event_clock(event))));
}

size_t nesting_take(struct nesting *nesting, struct nested_thread *thread,
                    const struct raw_event *events, size_t count)
{
    size_t taken = 0;
    for (size_t more = 1; more && taken < count; taken += more) {
        if (nesting->is_garbled)
            return count;
        nesting->clock_faults += taken && follows_badly(nesting, events + taken);
        more = take_some(nesting, thread, events + taken, count - taken);
        if (thread->stack->ended_zone)
            zones_settle(nesting, thread);
    }
    return taken;
}

void nesting_begin(struct nesting *nesting, struct nested_thread *thread,
                   const struct nested_thread *parent, uint64_t tick)
{
    struct stack *stack = thread->stack = stack_new(&nesting->stack_ids);
    thread->now = thread->counts.since_tick = tick;
    thread_enter_lane(nesting, thread);
    if (parent)
        vector_append(&stack->hidden, parent->stack->hidden.items, parent->stack->hidden.count);
    for (size_t i = 1; parent && i < parent->stack->frames.count; i++) {
        struct stack_frame frame = parent->stack->frames.items[i];
        if (frame.symbol == FRAME_OF_NO_CALL) {
            struct interruption same =
                parent->stack->interruptions.items[stack->interruptions.count];
            vector_push(&stack->interruptions, same);
            vector_push(&stack->frames, frame);
        } else {
            thread_inherit(nesting, thread, frame, tick);
        }
    }
}

void nesting_inherit(struct nesting *nesting, struct nested_thread *thread, uint32_t number,
                     uint64_t stack_pointer)
{
    if (libcalls_hide_entry(nesting, thread, number, stack_pointer))
        return;
    uint32_t symbol = nesting_symbol_of(nesting, number);
    if (symbol)
        thread_inherit(nesting, thread, (struct stack_frame){stack_pointer, .symbol = symbol},
                       thread->now);
}

void nesting_end_calls(struct nesting *nesting, struct nested_thread *thread,
                       const struct map *symbols, uint64_t tick)
{
    const struct stack *stack = thread->stack;
    size_t kept = stack->frames.count;
    for (size_t i = kept - 1; stack->frames.items[i].symbol != FRAME_OF_NO_CALL; i--)
        kept = map_find(symbols, stack->frames.items[i].symbol) ? i : kept;
    auto_vector VECTOR(struct stack_frame) inside = {0};
    vector_append(&inside, stack->frames.items + kept, stack->frames.count - kept);
    tick = MAX(tick, thread->now);
    thread_pop_to(nesting, thread, kept, EVENT_INFERRED, tick);
    vector_each (frame, &inside)
        if (!map_find(symbols, frame->symbol))
            thread_inherit(nesting, thread, *frame, tick);
}

void nesting_end(struct nesting *nesting, struct nested_thread *thread, enum event_symbol symbol,
                 bool with_suspended, uint64_t tick)
{
    blob_abandon(nesting, thread);
    thread_pop_to(nesting, thread, 1, symbol, MAX(tick, thread->now));
    if (with_suspended)
        jumps_end_process(nesting, thread, symbol);
    stack_free(&nesting->stack_ids, thread->stack);
    thread->stack = NULL;
}
