#include "record/drain/zones.h"

#include <xxhash.h>

#include "record/drain/jumps.h"

/* Any farther, and the frame is taken to be on another stack. */
#define SKIPPED_MOST_BYTES (64 << 10)

static const char *take_string(struct cursor *bytes)
{
    const char *start = (const char *)bytes->at;
    const uint8_t *end = memchr(bytes->at, 0, bytes->end - bytes->at);
    bytes->at = end ? end + 1 : bytes->end;
    return end ? start : NULL;
}

static bool parse(const buffer *definition, struct zone_name *name)
{
    struct zone_place place;
    if (definition->count < sizeof place)
        return false;
    memcpy(&place, definition->items, sizeof place);
    struct cursor strings = {.at = definition->items + sizeof place,
                             .end = definition->items + definition->count};
    *name = (struct zone_name){.address = place.address, .line = place.line};
    name->name = take_string(&strings);
    name->file = take_string(&strings);
    name->module = take_string(&strings);
    return name->module;
}

/* Equal names are one function of the trace, whichever process or copy of the site sent them. */
bool zones_define(struct nesting *nesting, const struct payload *blob)
{
    struct zone_names *names = &nesting->zones;
    buffer definition = {0};
    struct zone_name name;
    vector_append(&definition, blob->bytes, blob->size);
    if (blob->number >= MARK_MOST_DETAILS || !parse(&definition, &name)) {
        vector_free(&definition);
        return false;
    }
    uint64_t *symbol = map_insert(&names->by_hash, XXH3_64bits(blob->bytes, blob->size) >> 1);
    uint32_t probed;
    if (!*symbol && names->find_probed(nesting->context, &name, &probed))
        *symbol = nesting_symbol_of(nesting, probed);
    if (!*symbol) {
        uint32_t id = nesting->functions.count;
        *map_insert(&nesting->functions, SITE_MOST_NUMBERS + blob->number) = id;
        names->introduce(nesting->context, &name, id);
        *symbol = EVENT_ENTER + id;
    }
    if (names->symbols.count <= blob->number)
        vector_resize(&names->symbols, blob->number + 1);
    names->symbols.items[blob->number] = *symbol;
    vector_free(&definition);
    return true;
}

void zones_free(struct zone_names *names)
{
    vector_free(&names->symbols);
    map_free(&names->by_hash);
}

static uint32_t symbol_of(const struct nesting *nesting, const struct raw_event *event)
{
    uint32_t number = event_detail(event);
    return number < nesting->zones.symbols.count ? nesting->zones.symbols.items[number] : 0;
}

bool zones_know(const struct nesting *nesting, const struct raw_event *event)
{
    return event_is_zone(event) && symbol_of(nesting, event);
}

static bool is_zone(const struct stack_frame *frame)
{
    return frame->stack_pointer & 1 && frame->symbol != FRAME_OF_NO_CALL;
}

/* A zone that begins at or above a call's frame proves it over, as after an exception that no probe
 * has seen. */
static bool is_left(const struct stack_frame *frame, uint64_t stack_pointer)
{
    return stack_pointer - frame->stack_pointer < SKIPPED_MOST_BYTES && !(frame->stack_pointer & 1);
}

static struct stack_frame zone_on(const struct stack *stack, uint32_t symbol,
                                  uint64_t stack_pointer)
{
    const struct stack_frame *parent = vector_last(&stack->frames);
    uint64_t above = parent->symbol == FRAME_OF_NO_CALL ? stack_pointer + FRAME_MOST_BYTES / 2
                                                        : parent->stack_pointer - 1;
    return (struct stack_frame){above | 1, .symbol = symbol};
}

static void take_begin(struct nesting *nesting, struct nested_thread *thread, uint32_t symbol,
                       uint64_t stack_pointer, uint64_t tick)
{
    const struct stack *stack = thread->stack;
    size_t kept = stack->frames.count;
    while (is_left(&stack->frames.items[kept - 1], stack_pointer))
        kept--;
    thread_pop_to(nesting, thread, kept, EVENT_INFERRED, tick);
    thread_call(nesting, thread, zone_on(stack, symbol, stack_pointer), tick);
}

static void take_end(struct nesting *nesting, struct nested_thread *thread, uint32_t symbol,
                     uint64_t tick)
{
    struct stack *stack = thread->stack;
    size_t index = stack->frames.count;
    bool holds_call = false;
    for (const struct stack_frame *frame; --index; holds_call |= !is_zone(frame)) {
        frame = &stack->frames.items[index];
        if (is_zone(frame) && frame->symbol == symbol && !frame->has_ended)
            break;
    }
    if (index && holds_call) {
        stack->frames.items[index].has_ended = true;
        stack->ended_zone = stack->ended_zone ? MIN(stack->ended_zone, index) : index;
        stack->ended_zone_tick = tick;
    } else if (index) {
        thread_pop_to(nesting, thread, index + 1, EVENT_INFERRED, tick);
        thread_pop_to(nesting, thread, index, EVENT_RETURN, tick);
    }
}

/* The common case, in a loop with no call in it: the recorder must keep up with a zone at the speed
 * of the clock. */
static size_t take_plain(struct nesting *nesting, struct nested_thread *thread,
                         const struct raw_event *events, size_t count)
{
    struct encoder *encoder = &nesting->encoder;
    struct stack *stack = thread->stack;
    thread_enter_lane(nesting, thread);
    count = MIN(count, BLOCK_MOST_EVENTS - encoder->count);
    uint16_t *symbols = encoder->symbols + encoder->count;
    uint8_t *deltas = encoder->deltas + encoder->count;
    const struct timebase timebase = nesting->timebase;
    uint64_t now = thread->now, calls = 0;
    size_t taken = 0;
    for (; taken < count; taken++) {
        __builtin_prefetch(events + taken + EVENTS_AHEAD);
        struct raw_event event = events[taken];
        bool ends_call = event_is_mark(&event, MARK_CALL_END);
        uint32_t symbol = symbol_of(nesting, &event);
        uint64_t tick = timebase_tick(&timebase, event_clock(&event));
        const struct stack_frame *top = vector_last(&stack->frames);
        if ((!symbol && !ends_call) || symbol > WIDEST_SYMBOL || tick - now >= DELTA_LONG)
            break;
        if (event_is_mark(&event, MARK_ZONE_BEGIN) && !is_left(top, event.stack)) {
            struct stack_frame zone = zone_on(stack, symbol, event.stack);
            vector_push(&stack->frames, zone);
            calls++;
        } else if (event_is_mark(&event, MARK_CALL_BEGIN) &&
                   top->stack_pointer - event.stack - 1 < FRAME_MOST_BYTES) {
            vector_push(&stack->frames, (struct stack_frame){event.stack, .symbol = symbol});
            calls++;
        } else if (ends_call ? top->stack_pointer == event.stack && !top->chaining
                             : event_is_mark(&event, MARK_ZONE_END) && top->symbol == symbol) {
            stack->frames.count--;
            symbol = EVENT_RETURN;
        } else {
            break;
        }
        symbols[taken] = symbol;
        deltas[taken] = tick - now;
        now = tick;
    }
    encoder->count += taken;
    encoder->now = thread->now = now;
    encoder->calls += calls;
    thread->calls += calls;
    return taken;
}

size_t zones_take(struct nesting *nesting, struct nested_thread *thread,
                  const struct raw_event *events, size_t count)
{
    size_t taken = thread->stack->ended_zone ? 0 : take_plain(nesting, thread, events, count);
    struct raw_event event = *events;
    if (taken || !zones_know(nesting, &event))
        return taken;
    uint32_t symbol = symbol_of(nesting, &event);
    uint64_t tick = nesting_tick_of(nesting, thread, &event);
    if (event_is_mark(&event, MARK_ZONE_BEGIN))
        take_begin(nesting, thread, symbol, event.stack, tick);
    else if (event_is_mark(&event, MARK_CALL_BEGIN))
        thread_enter(nesting, thread, symbol, event.stack, tick);
    else
        take_end(nesting, thread, symbol, tick);
    return 1;
}

/* A wrapper that returns right after it has begun a zone is shown as ending just before it. */
static bool swap_with_return(struct nesting *nesting, struct nested_thread *thread, uint64_t tick)
{
    struct encoder *encoder = &nesting->encoder;
    struct stack *stack = thread->stack;
    struct stack_frame zone = *vector_last(&stack->frames);
    thread_enter_lane(nesting, thread);
    if (encoder->count == encoder->run_first || encoder->count == BLOCK_MOST_EVENTS ||
        encoder->symbols[encoder->count - 1] != zone.symbol || tick - thread->now >= DELTA_LONG)
        return false;
    encoder->symbols[encoder->count - 1] = EVENT_RETURN;
    stack->frames.count -= 2;
    encoder_add(encoder, zone.symbol, tick);
    thread->now = tick;
    zone = zone_on(stack, zone.symbol, zone.stack_pointer);
    vector_push(&stack->frames, zone);
    return true;
}

void zones_take_return(struct nesting *nesting, struct nested_thread *thread, size_t kept,
                       uint64_t tick)
{
    struct stack *stack = thread->stack;
    size_t open = kept;
    while (open < stack->frames.count && is_zone(&stack->frames.items[open]) &&
           !stack->frames.items[open].has_ended)
        open++;
    size_t below = stack_below_chain(stack, kept);
    if (open == kept + 1 && open == stack->frames.count && below == kept - 1 &&
        swap_with_return(nesting, thread, tick))
        return;
    auto_vector VECTOR(struct stack_frame) zones = {0};
    vector_append(&zones, stack->frames.items + kept, open - kept);
    thread_pop_to(nesting, thread, open, EVENT_INFERRED, tick);
    thread_pop_to(nesting, thread, below, EVENT_RETURN, tick);
    vector_each (zone, &zones)
        thread_inherit(nesting, thread, zone_on(stack, zone->symbol, zone->stack_pointer), tick);
}

void zones_settle(struct nesting *nesting, struct nested_thread *thread)
{
    struct stack *stack = thread->stack;
    /* An end that had to wait for long is marked, as its time is not the one that was given. */
    unsigned symbol =
        thread->now - stack->ended_zone_tick < DELTA_LONG ? EVENT_RETURN : EVENT_INFERRED;
    while (is_zone(vector_last(&stack->frames)) && vector_last(&stack->frames)->has_ended)
        thread_pop_to(nesting, thread, stack->frames.count - 1, symbol, thread->now);
    if (stack->frames.count <= stack->ended_zone)
        stack->ended_zone = 0;
}
