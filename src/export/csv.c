/* A row for each call, written when it ends; or a row for each marker. */
#include "analysis/contents.h"
#include "analysis/cost.h"
#include "analysis/value_text.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "export/timeline.h"

#define CALL_HEADER                                                                                \
    "id,parent,pid,tid,coroutine,depth,name,module,kind,start_ns,duration_ns,total_ns,self_ns,"    \
    "blocked_ns,preempted_ns,argument,end,values,returned\n"
#define MARKER_HEADER "call,pid,tid,coroutine,function,time_ns,kind,number,text,hex\n"

struct csv {
    struct timeline_writer writer;
    const struct trace *trace;
    struct cost cost;
    bool has_switches;
    buffer *names; /* by function: its three fields; empty until needed */
    uint64_t rows;
};

/* Each field ends with its comma. */
static inline void add_number(buffer *out, bool is_known, uint64_t number)
{
    if (is_known)
        buffer_decimal(out, number);
    vector_push(out, ',');
}

static void add_text(buffer *out, const char *text)
{
    text_append_csv(out, text);
    vector_push(out, ',');
}

static void add_values(buffer *out, const struct slice *slice)
{
    auto_free char *values = slice->values ? values_text(slice->values) : NULL;
    auto_free char *result = slice->result ? values_text(slice->result) : NULL;
    auto_free char *text = string_format("(%s)%s%s", values ? values : "...", result ? " -> " : "",
                                         result ? result : "");
    add_text(out, text);
}

/* A number stays one: the guard against formulas would make text of a negative. */
static void add_json(buffer *out, const struct payload *values)
{
    vector_push(out, ',');
    if (likely(!values))
        return;
    auto_vector buffer json = {0};
    values_append_json(&json, values);
    vector_push(&json, 0);
    if (*json.items == '{' || *json.items == '"')
        text_append_csv(out, (char *)json.items);
    else
        buffer_text(out, (char *)json.items);
}

/* The innermost open call, where there is one, and the lane. */
static void add_place(buffer *out, const struct timeline_lane *lane)
{
    const struct slice *around = lane->open.count ? vector_last(&lane->open) : NULL;
    add_number(out, around && around->is_call, around ? around->number : 0);
    add_number(out, true, lane->thread->pid);
    add_number(out, true, lane->thread->tid);
    add_number(out, lane->is_coroutine, lane->stack);
}

static void write_call(struct timeline_writer *writer, const struct timeline_lane *lane,
                       const struct slice_end *end)
{
    struct csv *csv = (struct csv *)writer;
    const struct slice *slice = end->slice;
    const struct frame *frame = end->frame;
    if (!slice->is_call)
        return;
    buffer *name = &csv->names[slice->function];
    if (!name->count) {
        add_text(name, trace_function_name(csv->trace, slice->function));
        add_text(name, trace_module_name(csv->trace, slice->function));
        add_text(name, function_kind(csv->trace, slice->function));
    }
    uint64_t total_ns = whole_ns(cost_duration_ns(&csv->cost, end->track, frame));
    buffer *out = &writer->sink.pending;
    add_number(out, true, slice->number);
    add_place(out, lane);
    add_number(out, true, lane->open.count + 1);
    vector_append(out, name->items, name->count);
    add_number(out, true, slice->start_ns);
    add_number(out, true, end->ns - slice->start_ns);
    add_number(out, true, total_ns);
    add_number(out, true, MIN(whole_ns(cost_own_ns(&csv->cost, frame)), total_ns));
    add_number(out, csv->has_switches, end->off_cpu_ns.blocked);
    add_number(out, csv->has_switches, end->off_cpu_ns.preempted);
    if (slice->values || slice->result)
        add_values(out, slice);
    else
        add_number(out, slice->has_argument, slice->argument);
    buffer_text(out, frame_end_name(frame->end));
    add_json(out, slice->values);
    add_json(out, slice->result);
    vector_push(out, '\n');
    csv->rows++;
}

static void write_marker(struct timeline_writer *writer, const struct timeline_lane *lane,
                         uint64_t ns, const struct payload *payload)
{
    static const char *const flow_kinds[] = {"flow_begin", "flow_step", "flow_end"};
    struct csv *csv = (struct csv *)writer;
    buffer *out = &writer->sink.pending;
    add_place(out, lane);
    add_text(out, lane->open.count
                      ? trace_function_name(csv->trace, vector_last(&lane->open)->function)
                      : "");
    add_number(out, true, ns);
    add_text(out, payload_is_flow(payload) ? flow_kinds[payload->type - PAYLOAD_FLOW_BEGIN]
                                           : marker_kind(payload));
    bool is_text = true;
    auto_free char *content = payload_is_event(payload) ? event_content(payload, &is_text) : NULL;
    if (payload->type == PAYLOAD_COUNTER) {
        char value[REAL_TEXT_SIZE];
        real_as_text(payload->value, value);
        buffer_text(out, value);
        content = counter_name(payload);
    }
    add_number(out,
               payload->type != PAYLOAD_EVENT && payload->type != PAYLOAD_FRAME &&
                   payload->type != PAYLOAD_COUNTER,
               payload->number);
    add_text(out, content && is_text ? content : "");
    buffer_text(out, is_text ? "" : content);
    vector_push(out, '\n');
    csv->rows++;
}

struct error *export_csv(struct export_job *job)
{
    size_t function_count = job->trace->names.count;
    auto_free buffer *names = allocate(function_count, sizeof *names);
    struct csv csv = {
        .writer = {.sink.fd = job->fd,
                   .end = job->only_markers ? NULL : write_call,
                   .marker = job->only_markers ? write_marker : NULL},
        .trace = job->trace,
        .cost = cost_of_trace(job->trace, job->selection.raw),
        .has_switches = trace_has_switches(job->trace),
        .names = names,
    };
    buffer_text(&csv.writer.sink.pending, job->only_markers ? MARKER_HEADER : CALL_HEADER);
    struct error *error = timeline_write(job, &csv.writer);
    job->items = csv.rows;
    for (size_t i = 0; i < function_count; i++)
        vector_free(&names[i]);
    return sink_close(&csv.writer.sink, error, &job->bytes);
}
