#include "tracy/feed.h"

#include "analysis/cost.h"
#include "analysis/wording.h"
#include "base/text.h"

#define NS_PER_SECOND 1000000000
/* What a sample is taken to stand for, where the viewer comes before the first. */
#define USUAL_SAMPLE_NS 1000000
/* In format version 1, the first sample is in the block before which the first kernel function is
 * described, or near. */
#define MOST_BLOCKS_SEARCHED 4

static uint64_t ns_at(const struct tracy_feed *feed, uint64_t tick)
{
    return whole_ns(as_real(tick) * feed->tick_ns);
}

/* The viewer takes one period for all samples, and wants it first. */
static uint64_t find_sample_ns(const struct trace *trace)
{
    uint32_t function = 0;
    while (function < trace_unknown_function(trace) &&
           !function_has_flag(trace, function, FUNCTION_KERNEL))
        function++;
    const indexed_list *list =
        trace->index.samples.count ? &trace->index.samples : &trace->index.blocks;
    size_t first =
        trace->index.samples.count ? 0 : vector_lower_bound(list, summary.functions, function + 1);
    if (first >= list->count)
        return USUAL_SAMPLE_NS;
    size_t last =
        trace->index.samples.count ? 0 : MIN(first + MOST_BLOCKS_SEARCHED, list->count) - 1;
    struct event_cursor cursor = {0};
    event_cursor_start(&cursor, trace,
                       (struct trace_part){list->items[first].offset, list->items[last].offset + 1,
                                           .until = UINT64_MAX});
    uint64_t ns = 0;
    for (struct event event; !ns && event_next(&cursor, &event);)
        ns = event.type == EVENT_IS_SAMPLE && sample_is_work(&event.sample) ? event.sample.ns : 0;
    event_cursor_free(&cursor);
    return ns ? MIN(ns, NS_PER_SECOND) : USUAL_SAMPLE_NS;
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
    auto_free char *program = text_printable(tracy_source_program(feed->source));
    tracy_wire_start(&feed->wire, protocol,
                     &(struct tracy_welcome){
                         .program = program,
                         .host_text = buffer_finish(&host_text),
                         .unix_seconds = described->unix_ns / NS_PER_SECOND,
                         .pid = described->threads.items[0].pid,
                         .resolution_ns = ns_at(feed, 1),
                         .sample_ns = feed->samples.period_ns,
                     });
}

void tracy_feed_start(struct tracy_feed *feed, struct tracy_source *source,
                      const struct tracy_protocol *protocol)
{
    feed->source = source;
    feed->tick_ns = trace_tick_ns(source->trace);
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
    feed->samples.period_ns = find_sample_ns(source->trace);
    event_cursor_start(&feed->cursor, source->trace,
                       (struct trace_part){0, UINT64_MAX,
                                           trace_tick_at(source->trace, feed->zones.from_ns),
                                           trace_tick_at(source->trace, feed->zones.to_ns)});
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

static struct fed_thread *thread_numbered(struct tracy_feed *feed, uint32_t id, uint64_t tick)
{
    uint64_t tid = feed->source->selection.tid;
    struct fed_thread *thread = vector_at(&feed->threads, id);
    if (!thread->has_run)
        *thread = (struct fed_thread){
            .has_run = true,
            .is_selected = !tid || feed->source->trace->described.threads.items[id].tid == tid,
            .first_ns = ns_at(feed, tick),
        };
    return thread;
}

/* NULL if there is no room for one. */
static struct tracy_lane *lane_at(struct tracy_feed *feed, uint32_t id, uint64_t ns)
{
    struct fed_thread *thread = &feed->threads.items[id];
    struct tracy_lane *lane = thread->lane = tracy_lane_of_thread(&feed->lanes, id);
    feed->left_out.markers += !lane;
    if (lane) {
        lane->first_ns = MAX(thread->first_ns, feed->zones.from_ns);
        lane->last_ns = MAX(lane->last_ns, ns);
    }
    return lane;
}

static void take_sample(struct tracy_feed *feed, const struct sample *sample)
{
    uint32_t id = MIN(sample->thread, trace_unknown_thread(feed->source->trace));
    const struct fed_thread *thread = thread_numbered(feed, id, sample->tick);
    uint64_t ns = ns_at(feed, sample->tick);
    if (!thread->is_selected || ns < feed->zones.from_ns || ns >= feed->zones.to_ns ||
        !sample_is_work(sample))
        return;
    struct tracy_lane *lane = lane_at(feed, id, ns);
    size_t depth = thread->stack ? thread->stack->calls.count : 0;
    if (lane)
        tracy_take_sample(&feed->samples, lane, ns, sample,
                          OPEN_CALLS(vector_last(&thread->stack->calls), depth));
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
        auto_free char *text = payload_describe(payload);
        tracy_note_text(&feed->zones, feed->stack, text);
        break;
    }
    case PAYLOAD_FRAME:
        tracy_take_frame(&feed->switches, feed->stack->now_ns);
        break;
    case PAYLOAD_BLOCKED:
    case PAYLOAD_PREEMPTED:
    case PAYLOAD_SCHEDULED: {
        struct tracy_lane *lane = lane_at(feed, feed->thread, feed->stack->now_ns);
        if (lane)
            tracy_take_switch(&feed->switches, lane, feed->stack->now_ns, payload);
        break;
    }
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

/* Any event of a run. */
static void take_event(struct tracy_feed *feed, const struct event *event)
{
    struct tracy_stack *stack = feed->stack;
    stack->now_ns = MAX(stack->now_ns, ns_at(feed, event->tick));
    if (event->type == EVENT_IS_ENTRY)
        enter(feed, event->entry.function, !event->entry.is_call);
    else if (event->type == EVENT_IS_END)
        tracy_leave(&feed->zones, stack, (enum frame_end)event->how);
    else if (event->type == EVENT_IS_PAYLOAD)
        take_payload(feed, &event->payload);
    else if (event->type == EVENT_IS_LOSS && is_selected(feed))
        tracy_take_loss(&feed->markers, stack, event->lost, "events");
}

static void begin_run(struct tracy_feed *feed, const struct event_run *run)
{
    feed->thread = MIN(run->thread, trace_unknown_thread(feed->source->trace));
    struct fed_thread *thread = thread_numbered(feed, feed->thread, run->start);
    thread->own_stack = thread->stack ? thread->own_stack : run->stack;
    struct tracy_stack *stack = tracy_stack_numbered(&feed->zones, run->stack);
    feed->stack = thread->stack = stack;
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

static void begin_block(struct tracy_feed *feed, bool follows_loss)
{
    if (follows_loss)
        vector_each (stack, &feed->zones.stacks)
            tracy_leave_all(&feed->zones, *stack, END_MISSING);
    tracy_switches_release(&feed->switches, feed->reached_ns, false);
}

/* Until a frame is full, or a block begins. False if there are no more. */
static bool take_events(struct tracy_feed *feed)
{
    size_t output = feed->wire.output.count;
    for (struct event event; feed->wire.output.count == output;) {
        if (!event_next(&feed->cursor, &event))
            return false;
        if (likely(event.type >= EVENT_IS_ENTRY && event.type <= EVENT_IS_PAYLOAD)) {
            take_event(feed, &event);
        } else if (event.type == EVENT_IS_RUN) {
            begin_run(feed, event.run);
        } else if (event.type == EVENT_IS_RUN_END) {
            end_run(feed);
        } else if (event.type == EVENT_IS_SAMPLE) {
            take_sample(feed, &event.sample);
        } else if (event.type == EVENT_IS_BLOCK) {
            begin_block(feed, event.block.follows_loss);
            break;
        }
    }
    return true;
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
    feed->cursor.awaits_more = feed->source->is_growing;
    bool has_more = take_events(feed);
    feed->source->trace->damaged |= feed->cursor.is_damaged;
    if (has_more)
        return true;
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
    event_cursor_free(&feed->cursor);
}
