/* Slices are pairs of B and E events, in the order of time on each track, with the name on both:
 * the only form that Perfetto, Chrome's DevTools and speedscope all nest correctly. */
#include <inttypes.h>

#include "analysis/cost.h"
#include "base/map.h"
#include "base/text.h"
#include "export/export.h"
#include "export/sink.h"

/* A coroutine's track needs a tid. Real ones stay below 2^22. */
#define FIRST_COROUTINE_TID (UINT64_C(1) << 23)
#define NO_TRACK UINT32_MAX
#define NS_PER_US 1000

struct chrome {
    struct visitor visitor;
    struct export_job *job;
    struct sink sink;
    double step_ns;
    buffer *names;    /* by function, as JSON; empty until needed */
    struct map named; /* from pid and tid to 1 + the thread that named the track */
    /* The ids that the latest track's events carry, as JSON. */
    uint32_t track;
    buffer ids;
};

static void append_format(buffer *out, char *formatted)
{
    buffer_bytes(out, formatted, strlen(formatted));
    free(formatted);
}

static void write_name(struct chrome *chrome, const char *kind, const char *name)
{
    buffer *out = &chrome->sink.pending;
    append_format(out, string_format(",\n{\"ph\":\"M\",\"name\":\"%s\"", kind));
    buffer_bytes(out, chrome->ids.items, chrome->ids.count);
    append_literal(out, ",\"args\":{\"name\":");
    text_append_json(out, name);
    append_literal(out, "}}");
}

/* Whether the track has no name yet from this thread or a later one. */
static bool claim_name(struct chrome *chrome, uint32_t pid, uint64_t tid, uint32_t namer)
{
    uint64_t *named_by = map_insert(&chrome->named, (uint64_t)(pid & INT32_MAX) << 32 ^ tid);
    bool is_new = *named_by < (uint64_t)namer + 1;
    *named_by = MAX(*named_by, (uint64_t)namer + 1);
    return is_new;
}

/* After exec a thread goes on with the same tid, and its later name replaces the earlier. */
static void switch_track(struct chrome *chrome, const struct track *track)
{
    const struct trace_thread *thread = &chrome->job->trace->described.threads.items[track->thread];
    uint64_t tid = track->is_own ? thread->tid : FIRST_COROUTINE_TID + track->stack;
    chrome->track = track->number;
    chrome->ids.count = 0;
    append_literal(&chrome->ids, ",\"pid\":");
    append_decimal(&chrome->ids, thread->pid);
    append_literal(&chrome->ids, ",\"tid\":");
    append_decimal(&chrome->ids, tid);

    if (!track->is_own && claim_name(chrome, thread->pid, tid, 0)) {
        auto_free char *name = string_format("coroutine stack %" PRIu32, track->stack);
        write_name(chrome, "thread_name", name);
    } else if (track->is_own && *thread->name && claim_name(chrome, thread->pid, tid, thread->id)) {
        write_name(chrome, "thread_name", thread->name);
        if (thread->tid == thread->pid)
            write_name(chrome, "process_name", thread->name);
    }
}

/* Leaves the event open for more members. `name` is JSON. */
static void begin_event(struct chrome *chrome, const struct track *track, char phase,
                        const void *name, size_t name_size)
{
    if (track->number != chrome->track)
        switch_track(chrome, track);
    buffer *out = &chrome->sink.pending;
    append_literal(out, ",\n{\"ph\":\"");
    vector_push(out, phase);
    append_literal(out, "\",\"name\":");
    vector_append(out, name, name_size);
    vector_append(out, chrome->ids.items, chrome->ids.count);
    append_literal(out, ",\"ts\":");
    uint64_t ns = whole_ns(as_real(track->now) * chrome->step_ns);
    append_decimal(out, ns / NS_PER_US);
    /* The leading 1 keeps the zeroes of the fraction, and then makes way for the point. */
    size_t point = out->count;
    append_decimal(out, NS_PER_US + ns % NS_PER_US);
    out->items[point] = '.';
}

static void end_event(struct chrome *chrome)
{
    vector_push(&chrome->sink.pending, '}');
    chrome->visitor.stop = !sink_drain(&chrome->sink);
}

static bool is_too_deep(const struct chrome *chrome, const struct frame *frame)
{
    return chrome->job->most_depth && frame->mark > chrome->job->most_depth;
}

static void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct chrome *chrome = (struct chrome *)visitor;
    frame->mark = frame[-1].mark + 1; /* its depth */
    if (is_too_deep(chrome, frame)) {
        chrome->job->too_deep++;
        return;
    }
    buffer *name = &chrome->names[frame->function];
    if (!name->count)
        text_append_json(name, trace_function_name(chrome->job->trace, frame->function));
    begin_event(chrome, track, 'B', name->items, name->count);
    end_event(chrome);
    chrome->job->items++;
}

static void leave(struct visitor *visitor, const struct track *track, const struct frame *frame)
{
    struct chrome *chrome = (struct chrome *)visitor;
    if (is_too_deep(chrome, frame))
        return;
    const buffer *name = &chrome->names[frame->function];
    begin_event(chrome, track, 'E', name->items, name->count);
    if (frame->end != END_RETURNED)
        append_format(&chrome->sink.pending,
                      string_format(",\"args\":{\"end\":\"%s\"}", frame_end_name(frame->end)));
    end_event(chrome);
}

static void lose_events(struct visitor *visitor, const struct track *track, uint64_t count)
{
    static const char name[] = "\"events lost\"";
    struct chrome *chrome = (struct chrome *)visitor;
    begin_event(chrome, track, 'i', name, strlen(name));
    append_format(&chrome->sink.pending,
                  string_format(",\"s\":\"t\",\"args\":{\"count\":%" PRIu64 "}", count));
    end_event(chrome);
}

/* Its one event lets each later one start with a comma. */
static void write_opening(struct chrome *chrome)
{
    const struct trace_thread *first = chrome->job->trace->described.threads.items;
    append_format(&chrome->sink.pending,
                  string_format("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                                "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":%" PRIu32
                                ",\"tid\":%" PRIu32 ",\"args\":{\"sort_index\":0}}",
                                first->pid, first->tid));
}

struct error *export_chrome(struct export_job *job)
{
    size_t function_count = job->trace->described.functions.count;
    auto_free buffer *names = allocate(function_count, sizeof *names);
    struct chrome chrome = {
        .visitor = {.enter = enter, .leave = leave, .lose_events = lose_events},
        .job = job,
        .sink = {.fd = job->fd},
        .step_ns = trace_step_ns(job->trace),
        .names = names,
        .track = NO_TRACK,
    };
    write_opening(&chrome);
    struct error *error = walk_trace(job->trace, &job->selection, &chrome.visitor, job->progress);
    append_literal(&chrome.sink.pending, "\n]}\n");
    auto_error struct error *write_error = sink_close(&chrome.sink);
    job->bytes = chrome.sink.written;

    for (size_t i = 0; i < function_count; i++)
        vector_free(&names[i]);
    vector_free(&chrome.ids);
    map_free(&chrome.named);
    return error ? error : take(write_error);
}
