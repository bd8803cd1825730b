/* A slice is handed on late: when something within it is, or when it ends and was long enough. By
 * then its argument is known too. */
#include "export/timeline.h"

#include <inttypes.h>

#include "analysis/cost.h"
#include "analysis/sprint.h"
#include "analysis/wording.h"
#include "base/keyed.h"
#include "base/text.h"

#define NO_TRACK UINT32_MAX

/* Viewers draw a name on one line, and the whole text is beside it. */
enum {
    MOST_TITLE_WIDTH = 200
};

struct runner {
    struct stretch running; /* up to its latest event */
    bool was_seen, is_on_known_processor;
};

struct timeline {
    struct visitor visitor;
    struct export_job *job;
    struct timeline_writer *writer;
    struct cost cost;
    struct runner *runners; /* by thread */
    KEYED(struct timeline_lane *) lanes;
    uint32_t track; /* the latest, and its lane */
    struct timeline_lane *lane;
    struct sample_path path;
};

const char *marker_kind(const struct payload *payload)
{
    if (payload_is_event(payload))
        return "event";
    if (payload_is_flow(payload))
        return "flow";
    if (payload->type == PAYLOAD_COUNTER)
        return "counter";
    return payload->type == PAYLOAD_FRAME ? "frame" : "argument";
}

char *marker_title(const struct payload *payload)
{
    bool is_text;
    auto_free char *whole =
        payload_is_event(payload) ? event_content(payload, &is_text) : payload_describe(payload);
    size_t size = text_fitting_bytes(whole, MOST_TITLE_WIDTH);
    return string_format("%.*s%s", (int)size, whole, whole[size] ? "…" : size ? "" : "event");
}

char *lane_name(const struct timeline_lane *lane)
{
    return lane->is_coroutine ? string_format("coroutine stack %" PRIu32, lane->stack)
                              : string_copy(lane->thread->name);
}

static struct timeline_lane *new_lane(struct timeline *timeline, const struct trace_thread *thread,
                                      const struct track *track)
{
    struct timeline_lane *lane = allocate(1, sizeof *lane);
    *lane = (struct timeline_lane){timeline->lanes.count, thread, !track->is_own,
                                   .stack = track->stack};
    if (timeline->writer->add_lane)
        timeline->writer->add_lane(timeline->writer, lane);
    return lane;
}

static struct timeline_lane *find_lane(struct timeline *timeline, const struct track *track)
{
    const struct trace_thread *thread =
        &timeline->job->trace->described.threads.items[track->thread];
    uint64_t owner = track->is_own ? thread->id : (thread->pid & (INT32_MAX >> 1)) | 1U << 30;
    return *keyed_item(&timeline->lanes, owner << 32 | (track->is_own ? 0 : track->stack),
                       new_lane(timeline, thread, track));
}

/* Makes the track's lane the one at hand, and returns the time. */
static inline uint64_t arrive(struct timeline *timeline, const struct track *track)
{
    if (unlikely(track->number != timeline->track)) {
        timeline->track = track->number;
        timeline->lane = find_lane(timeline, track);
    }
    /* Only a damaged trace goes back in time. */
    uint64_t ns = MAX(cost_ticks_ns(&timeline->cost, track->now), timeline->lane->last_ns);
    struct runner *runner = &timeline->runners[track->runner];
    if (unlikely(!runner->was_seen)) {
        runner->was_seen = true;
        runner->running.thread = &timeline->job->trace->described.threads.items[track->runner];
        runner->running.start_ns = ns;
    }
    return runner->running.end_ns = timeline->lane->last_ns = ns;
}

static inline void begin_open_slices(struct timeline *timeline)
{
    struct timeline_lane *lane = timeline->lane;
    for (; lane->begun < lane->open.count; lane->begun++) {
        lane->open.items[lane->begun].number = ++timeline->job->items;
        if (timeline->writer->begin)
            timeline->writer->begin(timeline->writer, lane, &lane->open.items[lane->begun]);
    }
}

static inline void drain(struct timeline *timeline)
{
    timeline->visitor.stop = !sink_drain(&timeline->writer->sink);
}

static bool is_too_deep(const struct timeline *timeline, const struct frame *frame)
{
    return timeline->job->most_depth && frame->mark > timeline->job->most_depth;
}

static inline void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct timeline *timeline = (struct timeline *)visitor;
    frame->mark = frame[-1].mark + 1; /* its depth */
    if (is_too_deep(timeline, frame))
        return;
    uint64_t ns = arrive(timeline, track);
    vector_push(&timeline->lane->open,
                (struct slice){frame->function, .start_ns = ns, .is_call = frame->is_call});
}

static inline void free_values(const struct slice *slice)
{
    if (unlikely(slice->values || slice->result)) {
        free(slice->values);
        free(slice->result);
    }
}

static inline void leave(struct visitor *visitor, const struct track *track,
                         const struct frame *frame)
{
    struct timeline *timeline = (struct timeline *)visitor;
    struct export_job *job = timeline->job;
    if (is_too_deep(timeline, frame)) {
        job->too_deep += cost_ticks_ns(&timeline->cost, frame->ticks) >= job->least_ns;
        return;
    }
    struct slice_end end = {.track = track, .frame = frame, .ns = arrive(timeline, track)};
    struct timeline_lane *lane = timeline->lane;
    end.slice = vector_last(&lane->open);
    uint64_t duration_ns = end.ns - end.slice->start_ns;
    if (duration_ns >= job->least_ns)
        begin_open_slices(timeline);
    if (lane->begun <= --lane->open.count) {
        free_values(end.slice);
        return;
    }
    job->deepest = MAX(job->deepest, lane->begun);
    lane->begun--;
    if (unlikely(off_cpu_sum(track->off_cpu)))
        end.off_cpu_ns = cost_off_cpu_ns(&timeline->cost, track->off_cpu);
    if (timeline->writer->end)
        timeline->writer->end(timeline->writer, lane, &end);
    free_values(end.slice);
    if (job->durations)
        histogram_add(job->durations, duration_ns);
    drain(timeline);
}

static void sprint(struct visitor *visitor, struct track *track, struct sprint *events)
{
    sprint_with(events, track, visitor, enter, leave);
}

static void report_loss(struct timeline *timeline, uint64_t ns, const char *what, uint64_t count)
{
    if (!timeline->writer->loss)
        return;
    begin_open_slices(timeline);
    timeline->writer->loss(timeline->writer, timeline->lane, ns, what, count);
}

static void lose_events(struct visitor *visitor, const struct track *track, uint64_t count)
{
    struct timeline *timeline = (struct timeline *)visitor;
    report_loss(timeline, arrive(timeline, track), "events lost", count);
    drain(timeline);
}

static void end_running(struct timeline *timeline, struct runner *runner, uint32_t departure)
{
    runner->running.departure = departure;
    if (timeline->writer->on_cpu && runner->running.end_ns > runner->running.start_ns)
        timeline->writer->on_cpu(timeline->writer, &runner->running);
    runner->running.start_ns = runner->running.end_ns;
    runner->is_on_known_processor = false;
}

static void take_kernel_payload(struct timeline *timeline, struct runner *runner,
                                const struct payload *payload)
{
    switch (payload->type) {
    case PAYLOAD_BLOCKED:
    case PAYLOAD_PREEMPTED:
        runner->running.processor = payload->number;
        end_running(timeline, runner, payload->type);
        break;
    case PAYLOAD_SCHEDULED:
        runner->running.processor = payload->number;
        runner->running.start_ns = runner->running.end_ns;
        runner->is_on_known_processor = true;
        break;
    case PAYLOAD_KERNEL_LOST:
        timeline->job->kernel_lost += payload->number;
        report_loss(timeline, runner->running.end_ns, "kernel records lost", payload->number);
        break;
    default:
        break;
    }
}

static void write_marker(struct timeline *timeline, uint64_t ns, const struct payload *payload)
{
    if (!timeline->writer->marker)
        return;
    begin_open_slices(timeline);
    timeline->writer->marker(timeline->writer, timeline->lane, ns, payload);
}

static void take_argument(struct timeline *timeline, uint64_t ns, const struct payload *payload)
{
    struct timeline_lane *lane = timeline->lane;
    struct slice *slice = lane->begun < lane->open.count ? vector_last(&lane->open) : NULL;
    if (slice && !slice->has_argument) {
        slice->has_argument = true;
        slice->argument = payload->number;
    } else {
        write_marker(timeline, ns, payload);
    }
}

static void take_values(struct slice *slice, const struct payload *payload)
{
    struct payload **kept = payload->type == PAYLOAD_VALUES ? &slice->values : &slice->result;
    free(*kept);
    *kept = payload_copy(payload);
}

static void take_payload(struct visitor *visitor, const struct track *track, struct frame *frame,
                         const struct payload *payload)
{
    struct timeline *timeline = (struct timeline *)visitor;
    uint64_t ns = arrive(timeline, track);
    if (payload->type == PAYLOAD_ARGUMENT) {
        if (!is_too_deep(timeline, frame))
            take_argument(timeline, ns, payload);
    } else if (payload_is_values(payload)) {
        if (!is_too_deep(timeline, frame) && timeline->lane->open.count)
            take_values(vector_last(&timeline->lane->open), payload);
    } else if (!payload_is_marker(payload)) {
        take_kernel_payload(timeline, &timeline->runners[track->runner], payload);
    } else if (!timeline->job->no_markers) {
        timeline->job->markers++;
        write_marker(timeline, ns, payload);
    }
    drain(timeline);
}

static void take_sample(struct visitor *visitor, const struct track *track,
                        const struct frame *frame, size_t depth, const struct sample *sample)
{
    struct timeline *timeline = (struct timeline *)visitor;
    struct export_job *job = timeline->job;
    if (!timeline->writer->sample || !sample_is_work(sample))
        return;
    sample_path_join(&timeline->path, job->trace, sample, OPEN_CALLS(frame, depth));
    if (!timeline->path.steps.count)
        return;
    timeline->track = NO_TRACK;
    timeline->lane = find_lane(timeline, track);
    struct stretch stretch = timeline->runners[track->runner].running;
    stretch.thread = &job->trace->described.threads.items[track->runner];
    stretch.end_ns = MAX(cost_ticks_ns(&timeline->cost, sample->tick), timeline->lane->last_ns);
    if (!job->least_ns)
        begin_open_slices(timeline);
    timeline->writer->sample(timeline->writer, timeline->lane, &stretch, sample, &timeline->path);
    drain(timeline);
}

static void take_absence(struct visitor *visitor, const struct track *track,
                         const struct frame *frame, const struct absence *absence)
{
    (void)frame;
    struct timeline *timeline = (struct timeline *)visitor;
    struct stretch away = {
        .thread = &timeline->job->trace->described.threads.items[track->runner],
        .end_ns = arrive(timeline, track),
        .departure = absence->ticks.blocked ? PAYLOAD_BLOCKED : PAYLOAD_PREEMPTED,
    };
    away.start_ns = MIN(cost_ticks_ns(&timeline->cost, absence->start), away.end_ns);
    timeline->runners[track->runner].running.start_ns = away.end_ns;
    if (!timeline->writer->off_cpu || away.end_ns - away.start_ns < timeline->job->least_ns)
        return;
    if (timeline->writer->nests_off_cpu || !timeline->job->least_ns)
        begin_open_slices(timeline);
    timeline->writer->off_cpu(timeline->writer, timeline->lane, &away);
    drain(timeline);
}

/* The switches of a wait for the tracer are not recorded, and it may end on another processor. */
static void take_pause(struct visitor *visitor, const struct track *track, uint64_t start)
{
    struct timeline *timeline = (struct timeline *)visitor;
    struct runner *runner = &timeline->runners[track->runner];
    uint64_t ns = arrive(timeline, track);
    runner->running.end_ns = MIN(cost_ticks_ns(&timeline->cost, start), ns);
    if (runner->is_on_known_processor)
        end_running(timeline, runner, PAYLOAD_BLOCKED);
    runner->running.start_ns = runner->running.end_ns = ns;
}

struct error *timeline_write(struct export_job *job, struct timeline_writer *writer)
{
    size_t thread_count = job->trace->described.threads.count;
    auto_free struct runner *runners = allocate(thread_count, sizeof *runners);
    struct timeline timeline = {
        .visitor = {.enter = enter,
                    .leave = leave,
                    .sprint = sprint,
                    .lose_events = lose_events,
                    .payload = take_payload,
                    .sample = take_sample,
                    .absence = take_absence,
                    .pause = take_pause},
        .job = job,
        .writer = writer,
        .cost = cost_of_trace(job->trace, true),
        .runners = runners,
        .track = NO_TRACK,
    };
    struct error *error = walk_trace(job->trace, &job->selection, &timeline.visitor, job->progress);
    for (size_t i = 0; i < thread_count; i++)
        if (runners[i].is_on_known_processor)
            end_running(&timeline, &runners[i], 0);
    vector_each (lane, &timeline.lanes) {
        vector_each (slice, &(*lane)->open)
            free_values(slice);
        vector_free(&(*lane)->open);
        free(*lane);
    }
    keyed_free(&timeline.lanes);
    sample_path_free(&timeline.path);
    return error;
}
