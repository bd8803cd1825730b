/* Slices are pairs of B and E events, in the order of time on each track, with the name on both:
 * the only form that Perfetto, Chrome's DevTools and speedscope all nest correctly. DevTools
 * pairs them on one stack for the whole file, so one track must follow another. */
#include <inttypes.h>
#include <math.h>

#include "analysis/contents.h"
#include "analysis/value_text.h"
#include "analysis/wording.h"
#include "base/map.h"
#include "base/text.h"
#include "export/spool.h"
#include "export/timeline.h"

/* A coroutine's track needs a tid. Real ones stay below 2^22. */
#define FIRST_COROUTINE_TID (UINT64_C(1) << 23)
#define NS_PER_US 1000
/* JavaScript rounds greater numbers. */
#define LARGEST_EXACT_NUMBER (UINT64_C(1) << 53)

struct chrome {
    struct timeline_writer writer;
    const struct trace *trace;
    struct spool spool; /* with a part for each lane */
    buffer *out;
    buffer *names;    /* by function, as JSON; empty until needed */
    struct map named; /* from pid and tid to 1 + the thread that named the track */
    /* The ids that the next event carries, also as JSON. */
    uint64_t pid, tid;
    buffer ids;
};

static void use_ids(struct chrome *chrome, uint64_t pid, uint64_t tid)
{
    if (likely(pid == chrome->pid && tid == chrome->tid && chrome->ids.count))
        return;
    chrome->pid = pid;
    chrome->tid = tid;
    chrome->ids.count = 0;
    append_literal(&chrome->ids, ",\"pid\":");
    buffer_decimal(&chrome->ids, pid);
    append_literal(&chrome->ids, ",\"tid\":");
    buffer_decimal(&chrome->ids, tid);
}

static struct chrome *use_lane(struct timeline_writer *writer, const struct timeline_lane *lane)
{
    struct chrome *chrome = (struct chrome *)writer;
    chrome->out = spool_part(&chrome->spool, lane->number);
    use_ids(chrome, lane->thread->pid,
            lane->is_coroutine ? FIRST_COROUTINE_TID + lane->stack : lane->thread->tid);
    return chrome;
}

static void write_name(struct chrome *chrome, const char *kind, const char *name)
{
    buffer *out = chrome->out;
    buffer_format(out, ",\n{\"ph\":\"M\",\"name\":\"%s\"", kind);
    buffer_bytes(out, chrome->ids.items, chrome->ids.count);
    append_literal(out, ",\"args\":{\"name\":");
    text_append_json(out, name);
    append_literal(out, "}}");
}

/* After exec a thread goes on with the same tid, and its later name replaces the earlier. */
static void add_lane(struct timeline_writer *writer, const struct timeline_lane *lane)
{
    struct chrome *chrome = use_lane(writer, lane);
    auto_free char *name = lane_name(lane);
    uint64_t *named_by = map_insert(&chrome->named, (chrome->pid & INT32_MAX) << 32 ^ chrome->tid);
    if (!*name || *named_by > lane->thread->id)
        return;
    *named_by = (uint64_t)lane->thread->id + 1;
    write_name(chrome, "thread_name", name);
    if (chrome->tid == chrome->pid)
        write_name(chrome, "process_name", name);
}

/* Leaves the event open for more members. `name` is JSON. */
static inline buffer *begin_event(struct chrome *chrome, char phase, const buffer *name,
                                  uint64_t ns)
{
    buffer *out = chrome->out;
    append_literal(out, ",\n{\"ph\":\"");
    vector_push(out, phase);
    append_literal(out, "\",\"name\":");
    vector_append(out, name->items, name->count);
    vector_append(out, chrome->ids.items, chrome->ids.count);
    append_literal(out, ",\"ts\":");
    buffer_decimal(out, ns / NS_PER_US);
    /* The leading 1 keeps the zeroes of the fraction, and then makes way for the point. */
    size_t point = out->count;
    buffer_decimal(out, NS_PER_US + ns % NS_PER_US);
    out->items[point] = '.';
    return out;
}

static buffer *begin_named_event(struct chrome *chrome, char phase, const char *name, uint64_t ns)
{
    auto_vector buffer json = {0};
    text_append_json(&json, name);
    return begin_event(chrome, phase, &json, ns);
}

static buffer *begin_instant(struct chrome *chrome, const char *category, const char *name,
                             uint64_t ns)
{
    buffer *out = begin_named_event(chrome, 'i', name, ns);
    buffer_format(out, ",\"cat\":\"%s\",\"s\":\"t\"", category);
    return out;
}

static void append_exact_number(buffer *out, uint64_t number)
{
    if (number <= LARGEST_EXACT_NUMBER)
        buffer_decimal(out, number);
    else
        buffer_format(out, "\"0x%" PRIx64 "\"", number);
}

/* Its name, and its category unless it is a plain function. */
static void spell_function(const struct trace *trace, uint32_t function, buffer *out)
{
    text_append_json(out, trace_function_name(trace, function));
    if (function_has_flag(trace, function, FUNCTION_SYSTEM_CALL | FUNCTION_IMPORT))
        buffer_format(out, ",\"cat\":\"%s\"", function_kind(trace, function));
}

static void begin(struct timeline_writer *writer, const struct timeline_lane *lane,
                  const struct slice *slice)
{
    struct chrome *chrome = use_lane(writer, lane);
    buffer *name = &chrome->names[slice->function];
    if (!name->count)
        spell_function(chrome->trace, slice->function, name);
    buffer *out = begin_event(chrome, 'B', name, slice->start_ns);
    if (slice->has_argument) {
        append_literal(out, ",\"args\":{\"argument\":");
        append_exact_number(out, slice->argument);
        vector_push(out, '}');
    }
    vector_push(out, '}');
}

static void add_values(buffer *out, const char *as_text, const char *typed,
                       const struct payload *values)
{
    if (!values)
        return;
    auto_free char *text = values_text(values);
    buffer_format(out, "\"%s\":", as_text);
    text_append_json(out, text);
    vector_push(out, ',');
    size_t start = out->count;
    buffer_format(out, "\"%s\":", typed);
    size_t end = out->count;
    values_append_json(out, values);
    if (out->count == end)
        out->count = start;
    else
        vector_push(out, ',');
}

static void end(struct timeline_writer *writer, const struct timeline_lane *lane,
                const struct slice_end *end)
{
    struct chrome *chrome = use_lane(writer, lane);
    buffer *out = begin_event(chrome, 'E', &chrome->names[end->slice->function], end->ns);
    if (end->frame->end != END_RETURNED || off_cpu_sum(end->off_cpu_ns) || end->slice->values ||
        end->slice->result) {
        append_literal(out, ",\"args\":{");
        add_values(out, "arguments", "values", end->slice->values);
        add_values(out, "result", "returned", end->slice->result);
        if (end->frame->end != END_RETURNED)
            buffer_format(out, "\"end\":\"%s\",", frame_end_name(end->frame->end));
        if (off_cpu_sum(end->off_cpu_ns))
            buffer_format(out, "\"blocked_ns\":%" PRIu64 ",\"preempted_ns\":%" PRIu64 ",",
                          end->off_cpu_ns.blocked, end->off_cpu_ns.preempted);
        *vector_last(out) = '}';
    }
    vector_push(out, '}');
}

static void write_event(struct chrome *chrome, const char *title, uint64_t ns,
                        const struct payload *payload)
{
    bool is_text;
    auto_free char *content = event_content(payload, &is_text);
    buffer *out = begin_instant(chrome, "event", title, ns);
    buffer_format(out, ",\"args\":{\"%s\":", is_text ? "text" : "hex");
    text_append_json(out, content);
    append_literal(out, ",\"size\":");
    buffer_decimal(out, payload->size);
    if (payload->type == PAYLOAD_TYPED_EVENT) {
        append_literal(out, ",\"type\":");
        append_exact_number(out, payload->number);
    }
    append_literal(out, "}}");
}

static void write_counter(struct chrome *chrome, uint64_t ns, const struct payload *payload)
{
    auto_free char *name = counter_name(payload);
    char value[REAL_TEXT_SIZE];
    real_as_text(payload->value, value);
    buffer_format(begin_named_event(chrome, 'C', name, ns), ",\"args\":{\"value\":%s}}", value);
}

/* An arrow needs a slice at either end, and there may be no open call, so each gets an instant. The
 * category keeps the ids of processes apart. */
static void write_flow(struct chrome *chrome, const char *title, uint64_t ns,
                       const struct payload *payload)
{
    auto_free char *category = string_format("flow.%" PRIu64, chrome->pid);
    buffer_text(begin_instant(chrome, category, title, ns), "}");
    char phase = "stf"[payload->type - PAYLOAD_FLOW_BEGIN];
    buffer_format(begin_named_event(chrome, phase, "flow", ns),
                  ",\"cat\":\"%s\",\"id\":\"0x%" PRIx64 "\"%s}", category, payload->number,
                  phase == 'f' ? ",\"bp\":\"e\"" : "");
}

static void marker(struct timeline_writer *writer, const struct timeline_lane *lane, uint64_t ns,
                   const struct payload *payload)
{
    struct chrome *chrome = use_lane(writer, lane);
    /* JSON has no NaN or infinity, so those values are instants. */
    if (payload->type == PAYLOAD_COUNTER && isfinite(payload->value)) {
        write_counter(chrome, ns, payload);
        return;
    }
    auto_free char *title = marker_title(payload);
    if (payload_is_event(payload))
        write_event(chrome, title, ns, payload);
    else if (payload_is_flow(payload))
        write_flow(chrome, title, ns, payload);
    else
        buffer_text(begin_instant(chrome, marker_kind(payload), title, ns), "}");
}

static void loss(struct timeline_writer *writer, const struct timeline_lane *lane, uint64_t ns,
                 const char *what, uint64_t count)
{
    buffer_format(begin_instant(use_lane(writer, lane), "loss", what, ns),
                  ",\"args\":{\"count\":%" PRIu64 "}}", count);
}

/* Beside the calls and not among them, so that B and E are calls alone. */
static void off_cpu(struct timeline_writer *writer, const struct timeline_lane *lane,
                    const struct stretch *stretch)
{
    struct chrome *chrome = use_lane(writer, lane);
    const char *name = stretch->departure == PAYLOAD_BLOCKED ? "blocked" : "preempted";
    auto_free char *rest = string_format(",\"cat\":\"off_cpu\",\"id2\":{\"local\":\"0x%" PRIx32
                                         "\"},\"args\":{\"tid\":%" PRIu32 "}}",
                                         stretch->thread->tid, stretch->thread->tid);
    use_ids(chrome, stretch->thread->pid, stretch->thread->tid);
    buffer_text(begin_named_event(chrome, 'b', name, stretch->start_ns), rest);
    buffer_text(begin_named_event(chrome, 'e', name, stretch->end_ns), rest);
}

static void write_sample(struct timeline_writer *writer, const struct timeline_lane *lane,
                         const struct stretch *stretch, const struct sample *sample,
                         const struct sample_path *path)
{
    struct chrome *chrome = use_lane(writer, lane);
    bool is_kernel = !sample_has_share(sample);
    auto_free char *name = string_format(
        "%s%s", trace_function_name(chrome->trace, vector_last(&path->steps)->function),
        is_kernel ? "_[k]" : "");
    auto_free char *stack = sample_text(chrome->trace, sample);
    use_ids(chrome, stretch->thread->pid, stretch->thread->tid);
    buffer *out = begin_instant(chrome, is_kernel ? "kernel" : "sample", name, stretch->end_ns);
    append_literal(out, ",\"args\":{\"stack\":");
    text_append_json(out, stack);
    append_literal(out, "}}");
}

/* Its one event lets each later one start with a comma. */
static void write_opening(struct chrome *chrome)
{
    const struct trace_thread *first = chrome->trace->described.threads.items;
    buffer_format(&chrome->writer.sink.pending,
                  "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                  "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":%" PRIu32
                  ",\"tid\":%" PRIu32 ",\"args\":{\"sort_index\":0}}",
                  first->pid, first->tid);
}

struct error *export_chrome(struct export_job *job)
{
    size_t function_count = job->trace->described.functions.count;
    auto_free buffer *names = allocate(function_count, sizeof *names);
    struct chrome chrome = {
        .writer = {.sink.fd = job->fd,
                   .add_lane = add_lane,
                   .begin = begin,
                   .end = end,
                   .marker = marker,
                   .loss = loss,
                   .off_cpu = off_cpu,
                   .sample = write_sample},
        .trace = job->trace,
        .names = names,
    };
    chrome.spool.sink = &chrome.writer.sink;
    write_opening(&chrome);
    struct error *error = timeline_write(job, &chrome.writer);
    spool_close(&chrome.spool);
    append_literal(&chrome.writer.sink.pending, "\n]}\n");

    for (size_t i = 0; i < function_count; i++)
        vector_free(&names[i]);
    vector_free(&chrome.ids);
    map_free(&chrome.named);
    return sink_close(&chrome.writer.sink, error, &job->bytes);
}
