#include "tracy/feed.h"

#include "analysis/cost.h"
#include "analysis/wording.h"
#include "base/text.h"

#define NS_PER_SECOND 1000000000
/* What a sample is taken to stand for, where the viewer comes before the first. */
#define USUAL_SAMPLE_NS 1000000
/* The first sample is in the block before which the first kernel function is described, or near. */
#define MOST_BLOCKS_SEARCHED 4

static uint64_t ns_at(const struct tracy_feed *feed, uint64_t tick)
{
    return whole_ns(as_real(tick) * feed->tick_ns);
}

static bool decode_block(struct tracy_feed *feed, size_t position)
{
    const struct trace *trace = feed->source->trace;
    buffer *record = &feed->record;
    if (record_read(&trace->file, trace->index.blocks.items[position].offset, RECORD_BLOCK,
                    record) &&
        block_decode(feed->unpacker, cursor_over(record->items, record->count), &feed->block))
        return true;
    feed->block.events = (struct event_block){0};
    return false;
}

/* 0 if the block has no sample. */
static uint64_t sample_ns_in(const struct event_block *block)
{
    struct cursor operands = cursor_over(block->operands, block->operands_size);
    for (size_t i = 0; i < block->event_count; i++) {
        unsigned symbol = block->symbols[i];
        struct payload payload;
        if (symbol == EVENT_ENTER_WIDE || symbol == EVENT_INHERIT || symbol == EVENT_LOST)
            cursor_varint(&operands);
        else if (symbol == EVENT_PAYLOAD && payload_read(&operands, &payload) &&
                 payload.type == PAYLOAD_SAMPLE)
            return payload.number;
    }
    return 0;
}

/* The viewer takes one period for all samples, and wants it first. */
static uint64_t find_sample_ns(struct tracy_feed *feed)
{
    const struct trace *trace = feed->source->trace;
    uint32_t function = 0;
    while (function < trace_unknown_function(trace) &&
           !(trace->described.functions.items[function].flags & FUNCTION_KERNEL))
        function++;
    size_t first = vector_lower_bound(&trace->index.blocks, summary.functions, function + 1);
    size_t end = MIN(first + MOST_BLOCKS_SEARCHED, trace->index.blocks.count);
    uint64_t ns = 0;
    for (size_t i = first; i < end && !ns; i++)
        ns = decode_block(feed, i) ? sample_ns_in(&feed->block.events) : 0;
    feed->block.events = (struct event_block){0};
    return ns ? ns : USUAL_SAMPLE_NS;
}

static void welcome(struct tracy_feed *feed, const struct tracy_protocol *protocol)
{
    static const char recorder[] = "Recorded by fluoro:";
    const struct descriptions *described = &feed->source->trace->described;
    auto_vector buffer host_text = {0};
    text_append_printable(&host_text, recorder);
    vector_each (word, &described->command) {
        vector_push(&host_text, ' ');
        text_append_printable(&host_text, *word);
    }
    vector_push(&host_text, 0);
    auto_free char *program = text_printable(tracy_source_program(feed->source));
    tracy_wire_start(&feed->wire, protocol,
                     &(struct tracy_welcome){
                         .program = program,
                         .host_text = (const char *)host_text.items,
                         .unix_seconds = described->unix_ns / NS_PER_SECOND,
                         .pid = described->threads.items[0].pid,
                         .resolution_ns = ns_at(feed, 1),
                         .sample_ns = find_sample_ns(feed),
                     });
}

void tracy_feed_start(struct tracy_feed *feed, struct tracy_source *source,
                      const struct tracy_protocol *protocol)
{
    feed->source = source;
    feed->tick_ns = trace_tick_ns(source->trace);
    feed->unpacker = ZSTD_createDCtx();
    feed->lanes = (struct tracy_lanes){.source = source, .wire = &feed->wire};
    feed->locations = (struct tracy_locations){.source = source, .wire = &feed->wire};
    feed->zones = (struct tracy_zones){
        .wire = &feed->wire,
        .lanes = &feed->lanes,
        .locations = &feed->locations,
        .left_out = &feed->left_out,
        .from_ns = source->selection.from_ns,
        .to_ns = MIN(source->selection.to_ns, TRACY_MOST_NS),
        .least_ns = source->least_ns,
    };
    feed->zones.from_ns = MIN(feed->zones.from_ns, feed->zones.to_ns);
    feed->markers.zones = &feed->zones;
    feed->switches.wire = &feed->wire;
    feed->samples.locations = &feed->locations;
    welcome(feed, protocol);
}

static struct fed_thread *thread_at_hand(const struct tracy_feed *feed)
{
    return &feed->threads.items[feed->thread];
}

static bool is_selected(const struct tracy_feed *feed)
{
    uint64_t ns = feed->stack->now_ns;
    return thread_at_hand(feed)->is_selected && ns >= feed->zones.from_ns && ns < feed->zones.to_ns;
}

static void take_kernel_payload(struct tracy_feed *feed, const struct payload *payload)
{
    struct fed_thread *thread = thread_at_hand(feed);
    struct tracy_lane *lane = thread->lane = tracy_lane_of_thread(&feed->lanes, feed->thread);
    if (!lane) {
        feed->left_out.markers++;
        return;
    }
    lane->first_ns = MAX(thread->first_ns, feed->zones.from_ns);
    lane->last_ns = MAX(lane->last_ns, feed->stack->now_ns);
    if (payload->type == PAYLOAD_SAMPLE)
        tracy_take_sample(&feed->samples, lane, feed->stack, payload);
    else
        tracy_take_switch(&feed->switches, lane, feed->stack->now_ns, payload);
}

static void take_payload(struct tracy_feed *feed, const struct payload *payload)
{
    if (payload->type == PAYLOAD_ARGUMENT)
        tracy_note_argument(&feed->zones, feed->stack, payload->number);
    if (!is_selected(feed))
        return;
    switch (payload->type) {
    case PAYLOAD_VALUES:
    case PAYLOAD_RESULT: {
        auto_free char *text = payload_describe(feed->source->trace, payload);
        tracy_note_text(&feed->zones, feed->stack, text);
        break;
    }
    case PAYLOAD_FRAME:
        tracy_take_frame(&feed->switches, feed->stack->now_ns);
        break;
    case PAYLOAD_BLOCKED:
    case PAYLOAD_PREEMPTED:
    case PAYLOAD_SCHEDULED:
    case PAYLOAD_SAMPLE:
        take_kernel_payload(feed, payload);
        break;
    case PAYLOAD_KERNEL_LOST:
        tracy_take_loss(&feed->markers, feed->stack, payload->number, "kernel records");
        break;
    default:
        tracy_take_marker(&feed->markers, feed->stack, payload);
    }
}

static void enter(struct tracy_feed *feed, uint64_t function, bool is_inherited)
{
    struct trace *trace = feed->source->trace;
    if (unlikely(function >= trace_unknown_function(trace))) {
        trace->damaged = true;
        function = TRACY_UNKNOWN_FUNCTION;
    }
    tracy_enter(&feed->zones, feed->stack, function, thread_at_hand(feed)->is_selected,
                is_inherited);
}

static void take_rare_event(struct tracy_feed *feed, unsigned symbol)
{
    struct payload payload;
    if (symbol == EVENT_ENTER_WIDE || symbol == EVENT_INHERIT) {
        enter(feed, cursor_varint(&feed->operands), symbol == EVENT_INHERIT);
    } else if (symbol == EVENT_LOST) {
        uint64_t count = cursor_varint(&feed->operands);
        if (is_selected(feed))
            tracy_take_loss(&feed->markers, feed->stack, count, "events");
    } else if (symbol == EVENT_PAYLOAD && payload_read(&feed->operands, &payload)) {
        take_payload(feed, &payload);
    } else if (symbol != EVENT_PAUSE) {
        feed->source->trace->damaged = true;
    }
}

static void take_event(struct tracy_feed *feed, unsigned symbol, unsigned delta)
{
    struct tracy_stack *stack = feed->stack;
    feed->tick += delta == DELTA_LONG ? cursor_varint(&feed->long_deltas) : delta;
    uint64_t ns = ns_at(feed, feed->tick);
    stack->now_ns = MAX(stack->now_ns, ns);
    if (symbol >= EVENT_ENTER)
        enter(feed, symbol - EVENT_ENTER, false);
    else if (symbol <= EVENT_CUT)
        tracy_leave(&feed->zones, stack, symbol);
    else
        take_rare_event(feed, symbol);
}

static void choose_thread(struct tracy_feed *feed, const struct event_run *run)
{
    const struct trace *trace = feed->source->trace;
    uint64_t tid = feed->source->selection.tid;
    feed->thread = MIN(run->thread, trace_unknown_thread(trace));
    vector_resize(&feed->threads, MAX(feed->threads.count, feed->thread + 1));
    if (!thread_at_hand(feed)->has_run)
        *thread_at_hand(feed) = (struct fed_thread){
            .has_run = true,
            .is_selected = !tid || trace->described.threads.items[feed->thread].tid == tid,
            .own_stack = run->stack,
            .first_ns = ns_at(feed, run->start),
        };
}

static void begin_run(struct tracy_feed *feed, const struct event_run *run)
{
    choose_thread(feed, run);
    struct tracy_stack *stack = feed->stack = tracy_stack_numbered(&feed->zones, run->stack);
    uint64_t ns = ns_at(feed, run->start);
    /* Blocks past the selection are skipped, so the depth may jump there. Elsewhere it is damage.
     */
    if (tracy_stack_depth(stack) != run->depth) {
        if (ns >= feed->zones.to_ns)
            stack->now_ns = MAX(stack->now_ns, ns);
        else
            feed->source->trace->damaged = true;
        tracy_leave_all(&feed->zones, stack, ns >= feed->zones.to_ns ? END_OUTSIDE : END_MISSING);
        stack->missing = run->depth;
    }
    if (!stack->calls.count) {
        stack->thread = feed->thread;
        stack->is_own = run->stack == thread_at_hand(feed)->own_stack;
        stack->now_ns = 0;
    }
    stack->now_ns = MAX(stack->now_ns, ns);
    feed->tick = run->start;
    feed->run_end = feed->next_event + run->events;
}

static void end_run(struct tracy_feed *feed)
{
    struct tracy_stack *stack = take(feed->stack);
    struct tracy_lane *lane = thread_at_hand(feed)->lane;
    tracy_show_lasting(&feed->zones, stack);
    if (feed->zones.sent >= TRACY_MANY_ZONES && !feed->has_warned &&
        stack->now_ns < feed->zones.to_ns) {
        feed->has_warned = true;
        tracy_warn(&feed->markers, stack,
                   "[this run may be too large for Tracy; `fluoro view --tracy --min-time 1us` "
                   "serves its trace without the short calls]");
    }
    if (lane)
        lane->last_ns = MAX(lane->last_ns, MIN(stack->now_ns, feed->zones.to_ns));
    feed->reached_ns = MAX(feed->reached_ns, stack->now_ns);
}

/* Until a frame is full. False at the end of the block. */
static bool take_events(struct tracy_feed *feed)
{
    const struct event_block *block = &feed->block.events;
    size_t output = feed->wire.output.count;
    while (feed->stack || feed->next_run < block->run_count) {
        if (!feed->stack)
            begin_run(feed, &block->runs[feed->next_run++]);
        for (; feed->next_event < feed->run_end; feed->next_event++) {
            if (unlikely(feed->wire.output.count != output))
                return true;
            take_event(feed, block->symbols[feed->next_event], block->deltas[feed->next_event]);
        }
        end_run(feed);
    }
    return false;
}

/* False if there is none. */
static bool begin_block(struct tracy_feed *feed)
{
    struct trace *trace = feed->source->trace;
    while (feed->next_block < trace->index.blocks.count) {
        size_t position = feed->next_block++;
        const struct block_summary *summary = &trace->index.blocks.items[position].summary;
        bool is_wanted = ns_at(feed, summary->first_tick) < feed->zones.to_ns;
        bool is_whole = !is_wanted || decode_block(feed, position);
        /* Any stack may have changed in what was lost. */
        if (!is_whole || summary->number != feed->next_number) {
            trace->damaged = true;
            vector_each (stack, &feed->zones.stacks)
                tracy_leave_all(&feed->zones, *stack, END_MISSING);
        }
        feed->next_number = summary->number + 1;
        if (!is_wanted || !is_whole)
            continue;
        const struct event_block *block = &feed->block.events;
        feed->long_deltas = cursor_over(block->long_deltas, block->long_deltas_size);
        feed->operands = cursor_over(block->operands, block->operands_size);
        feed->next_run = feed->next_event = 0;
        return true;
    }
    return false;
}

static void send_notes(struct tracy_feed *feed)
{
    const struct descriptions *described = &feed->source->trace->described;
    while (feed->notes_sent < described->notes.count) {
        auto_free char *note = text_printable(described->notes.items[feed->notes_sent++].text);
        tracy_send_trace_info(&feed->wire, note);
    }
}

/* The viewer does not finish while a zone is open. */
static void finish(struct tracy_feed *feed)
{
    const struct trace *trace = feed->source->trace;
    bool stops_early = feed->zones.to_ns <= ns_at(feed, trace->ticks);
    vector_each (stack, &feed->zones.stacks) {
        if (stops_early)
            (*stack)->now_ns = MAX((*stack)->now_ns, feed->zones.to_ns);
        tracy_leave_all(&feed->zones, *stack, stops_early ? END_OUTSIDE : END_MISSING);
    }
    tracy_switches_finish(&feed->switches);
    feed->left_out.late_part = stops_early && feed->zones.to_ns < feed->source->selection.to_ns;
    if (!trace_is_complete(trace))
        tracy_send_trace_info(&feed->wire, "The trace is incomplete.");
    tracy_send(&feed->wire, ITEM_TERMINATE);
    feed->has_ended = true;
}

bool tracy_feed_more(struct tracy_feed *feed)
{
    if (feed->has_ended)
        return false;
    if (take_events(feed))
        return true;
    if (begin_block(feed)) {
        tracy_switches_release(&feed->switches, feed->reached_ns, false);
        return true;
    }
    send_notes(feed);
    if (!feed->source->is_growing) {
        finish(feed);
        return false;
    }
    /* The recorder writes the time even while the program sleeps. */
    uint64_t now_ns = ns_at(feed, feed->source->trace->described.clock.ticks);
    tracy_switches_release(&feed->switches, MAX(feed->reached_ns, now_ns), true);
    return false;
}

void tracy_feed_free(struct tracy_feed *feed)
{
    tracy_samples_free(&feed->samples);
    tracy_switches_free(&feed->switches);
    tracy_markers_free(&feed->markers);
    tracy_zones_free(&feed->zones);
    tracy_locations_free(&feed->locations);
    tracy_lanes_free(&feed->lanes);
    tracy_wire_free(&feed->wire);
    vector_free(&feed->threads);
    vector_free(&feed->record);
    decoded_block_free(&feed->block);
    ZSTD_freeDCtx(feed->unpacker);
}
