/* Each lane is a sequence of packets with its own running clock, default track and interned names,
 * so that a call takes about 25 bytes. */
#include "export/perfetto.h"

#include <math.h>
#include <xxhash.h>

#include "analysis/contents.h"
#include "analysis/value_text.h"
#include "analysis/wording.h"

enum {
    DEFAULTS_EVENT = 11,
    DEFAULTS_CLOCK = 58,

    CLOCKS_CLOCK = 1,
    CLOCKS_MAIN = 2,
    CLOCK_ID = 1,
    CLOCK_READING = 2,
    CLOCK_IS_INCREMENTAL = 3,
    /* The scheduler's events are always on this clock, so ours is given its name. */
    BOOT_CLOCK = 6,
    SEQUENCE_CLOCK = 64,

    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    OWNER_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
    PROCESS_NAME = 6,

    FIELD_ANNOTATION = 4,
    FIELD_TYPE = 9,
    FIELD_NAME_ID = 10,
    FIELD_TRACK = 11,
    FIELD_CATEGORY = 22,
    FIELD_NAME = 23,
    FIELD_SOURCE_ID = 34,
    FIELD_COUNTER_VALUE = 44,
    FIELD_FLOW = 47,
    FIELD_FLOW_END = 48,

    ANNOTATION_BOOL = 2,
    ANNOTATION_UNSIGNED = 3,
    ANNOTATION_SIGNED = 4,
    ANNOTATION_REAL = 5,
    ANNOTATION_TEXT = 6,
    ANNOTATION_POINTER = 7,
    ANNOTATION_NAME = 10,
    ANNOTATION_MEMBER = 11,

    INTERNED_NAME = 2,
    INTERNED_SOURCE = 4,
    SOURCE_FILE = 2,
    SOURCE_LINE = 4,
};

enum event_type {
    TYPE_BEGIN = 1,
    TYPE_END,
    TYPE_INSTANT,
    TYPE_COUNTER,
};

enum track_kind {
    KIND_PROCESS,
    KIND_THREAD,
    KIND_COROUTINE,
    KIND_COUNTER,
};

/* Never 0, nor the one key that a map cannot take. */
static uint64_t uuid_of(enum track_kind kind, uint32_t pid, uint64_t identity)
{
    const uint64_t parts[] = {kind, pid, identity};
    return (XXH3_64bits(parts, sizeof parts) >> 2) + 1;
}

static bool is_new_track(struct perfetto *perfetto, uint64_t uuid)
{
    return !(*map_insert(&perfetto->tracks, uuid))++;
}

/* After exec a thread goes on with the same tid, and Perfetto keeps one name for it. */
static const char *last_name_of(const struct perfetto *perfetto, uint32_t pid, uint32_t tid)
{
    const uint64_t *id = map_find(&perfetto->last_threads, uuid_of(KIND_THREAD, pid, tid));
    return id ? perfetto->trace->described.threads.items[*id].name : "";
}

static void describe_track(struct perfetto *perfetto, const struct timeline_lane *lane,
                           enum track_kind kind, uint64_t uuid, const char *name)
{
    buffer *out = &perfetto->writer.sink.pending;
    auto_message packet = proto_begin(out, TRACE_PACKET);
    proto_number(out, PACKET_SEQUENCE, FIRST_LANE_SEQUENCE + lane->number);
    auto_message track = proto_begin(out, PACKET_TRACK);
    proto_number(out, TRACK_UUID, uuid);
    if (kind == KIND_PROCESS || kind == KIND_THREAD) {
        auto_message owner = proto_begin(out, kind == KIND_THREAD ? TRACK_THREAD : TRACK_PROCESS);
        proto_number(out, OWNER_PID, lane->thread->pid);
        if (kind == KIND_THREAD)
            proto_number(out, THREAD_TID, lane->thread->tid);
        if (*name)
            proto_text(out, kind == KIND_THREAD ? THREAD_NAME : PROCESS_NAME, name);
    } else {
        proto_number(out, TRACK_PARENT, uuid_of(KIND_PROCESS, lane->thread->pid, 0));
        proto_text(out, TRACK_NAME, name);
    }
    if (kind == KIND_COUNTER)
        proto_text(out, TRACK_COUNTER, ""); /* an empty message */
}

static void start_sequence(buffer *out, const struct timeline_lane *lane, uint64_t uuid)
{
    auto_message packet = proto_begin(out, TRACE_PACKET);
    proto_number(out, PACKET_SEQUENCE, FIRST_LANE_SEQUENCE + lane->number);
    proto_number(out, PACKET_FLAGS, FLAG_STATE_CLEARED);
    struct proto_message defaults = proto_begin(out, PACKET_DEFAULTS);
    proto_number(out, DEFAULTS_CLOCK, SEQUENCE_CLOCK);
    struct proto_message event = proto_begin(out, DEFAULTS_EVENT);
    proto_number(out, FIELD_TRACK, uuid);
    proto_end(&event);
    proto_end(&defaults);

    auto_message clocks = proto_begin(out, PACKET_CLOCKS);
    static const unsigned ids[] = {BOOT_CLOCK, SEQUENCE_CLOCK};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        auto_message clock = proto_begin(out, CLOCKS_CLOCK);
        proto_number(out, CLOCK_ID, ids[i]);
        proto_number(out, CLOCK_READING, 0);
        if (ids[i] == SEQUENCE_CLOCK)
            proto_number(out, CLOCK_IS_INCREMENTAL, true);
    }
    proto_number(out, CLOCKS_MAIN, BOOT_CLOCK);
}

static void add_lane(struct timeline_writer *writer, const struct timeline_lane *lane)
{
    struct perfetto *perfetto = (struct perfetto *)writer;
    const struct trace_thread *thread = lane->thread;
    enum track_kind kind = lane->is_coroutine ? KIND_COROUTINE : KIND_THREAD;
    uint64_t uuid = uuid_of(kind, thread->pid, lane->is_coroutine ? lane->stack : thread->tid);
    vector_push(&perfetto->clocks, 0);
    start_sequence(&writer->sink.pending, lane, uuid);

    uint64_t process = uuid_of(KIND_PROCESS, thread->pid, 0);
    if (is_new_track(perfetto, process))
        describe_track(perfetto, lane, KIND_PROCESS, process,
                       last_name_of(perfetto, thread->pid, thread->pid));
    auto_free char *name = lane_name(lane);
    if (is_new_track(perfetto, uuid))
        describe_track(perfetto, lane, kind, uuid,
                       lane->is_coroutine ? name
                                          : last_name_of(perfetto, thread->pid, thread->tid));
}

static inline struct proto_message begin_packet(struct perfetto *perfetto,
                                                const struct timeline_lane *lane, uint64_t ns)
{
    buffer *out = &perfetto->writer.sink.pending;
    struct proto_message packet = proto_begin(out, TRACE_PACKET);
    proto_number(out, PACKET_TIME, ns - perfetto->clocks.items[lane->number]);
    proto_number(out, PACKET_SEQUENCE, FIRST_LANE_SEQUENCE + lane->number);
    perfetto->clocks.items[lane->number] = ns;
    return packet;
}

static inline struct proto_message begin_event(buffer *out, enum event_type type)
{
    struct proto_message event = proto_begin(out, PACKET_EVENT);
    proto_number(out, FIELD_TYPE, type);
    return event;
}

static void annotate_number(buffer *out, const char *name, uint64_t number)
{
    auto_message annotation = proto_begin(out, FIELD_ANNOTATION);
    proto_text(out, ANNOTATION_NAME, name);
    proto_number(out, ANNOTATION_UNSIGNED, number);
}

static void annotate_text(buffer *out, const char *name, const char *text)
{
    auto_message annotation = proto_begin(out, FIELD_ANNOTATION);
    proto_text(out, ANNOTATION_NAME, name);
    proto_text(out, ANNOTATION_TEXT, text);
}

static void annotate_value(buffer *out, unsigned field, const char *name,
                           const struct typed_value *value)
{
    static const unsigned fields[] = {
        [AS_SIGNED] = ANNOTATION_SIGNED, [AS_UNSIGNED] = ANNOTATION_UNSIGNED,
        [AS_HEX] = ANNOTATION_POINTER,   [AS_BOOL] = ANNOTATION_BOOL,
        [AS_CHAR] = ANNOTATION_TEXT,     [AS_FLOAT] = ANNOTATION_REAL,
        [AS_DOUBLE] = ANNOTATION_REAL,   [AS_POINTER] = ANNOTATION_POINTER,
        [AS_STRING] = ANNOTATION_TEXT,   [AS_BYTES] = ANNOTATION_TEXT,
    };
    unsigned kind = fields[value->type];
    if (!kind)
        return;
    auto_message annotation = proto_begin(out, field);
    proto_text(out, ANNOTATION_NAME, name);
    if (kind == ANNOTATION_TEXT) {
        auto_free char *text = value_as_string(value);
        proto_text(out, kind, text);
    } else if (kind == ANNOTATION_REAL) {
        proto_fixed(out, kind, (struct payload){.value = typed_value_real(value)}.number);
    } else {
        proto_number(out, kind, value->word);
    }
}

/* Accepts NULL. */
static void annotate_values(buffer *out, const struct payload *values)
{
    if (!values)
        return;
    auto_free char *text = values_text(values);
    annotate_text(out, values->type == PAYLOAD_RESULT ? "result" : "arguments", text);
    struct cursor bytes = typed_values_of(values);
    struct typed_value value;
    if (values->type == PAYLOAD_RESULT && typed_value_next(&bytes, &value))
        annotate_value(out, FIELD_ANNOTATION, "returned", &value);
    if (values->type == PAYLOAD_RESULT || !cursor_left(&bytes))
        return;
    auto_message members = proto_begin(out, FIELD_ANNOTATION);
    proto_text(out, ANNOTATION_NAME, "values");
    for (size_t place = 0; typed_value_next(&bytes, &value); place++) {
        auto_free char *key = value_key(&value, place);
        annotate_value(out, ANNOTATION_MEMBER, key, &value);
    }
}

void perfetto_intern_text(buffer *out, unsigned table, uint64_t id, const char *text)
{
    auto_message entry = proto_begin(out, table);
    proto_number(out, ENTRY_ID, id);
    proto_text(out, ENTRY_TEXT, text);
}

static void intern_function(struct perfetto *perfetto, const struct timeline_lane *lane,
                            const struct trace_function *function)
{
    perfetto->latest_lanes[function->id] = lane->number + 1;
    if ((*map_insert(&perfetto->interned, (uint64_t)lane->number << 32 | function->id))++)
        return;
    buffer *out = &perfetto->writer.sink.pending;
    auto_message interned = proto_begin(out, PACKET_INTERNED);
    perfetto_intern_text(out, INTERNED_NAME, function->id + 1,
                         trace_function_name(perfetto->trace, function->id));
    if (function->line) {
        auto_message source = proto_begin(out, INTERNED_SOURCE);
        proto_number(out, ENTRY_ID, function->id + 1);
        proto_text(out, SOURCE_FILE, function->file);
        proto_number(out, SOURCE_LINE, function->line);
    }
}

/* Nearly all packets are such: a bare begin of the function, or without one a bare end. They are
 * short enough for each size to take one byte. */
static inline void write_bare_event(struct perfetto *perfetto, const struct timeline_lane *lane,
                                    uint64_t ns, const struct trace_function *function)
{
    buffer *out = &perfetto->writer.sink.pending;
    uint64_t *clock = &perfetto->clocks.items[lane->number];
    vector_reserve(out, out->count + VARINT_MORE);
    uint8_t *packet = put_field(out->items + out->count, TRACE_PACKET, WIRE_SIZED, 0);
    uint8_t *at = put_field(packet, PACKET_TIME, WIRE_VARINT, ns - *clock);
    at = put_field(at, PACKET_SEQUENCE, WIRE_VARINT, FIRST_LANE_SEQUENCE + lane->number);
    uint8_t *event = put_field(at, PACKET_EVENT, WIRE_SIZED, 0);
    at = put_field(event, FIELD_TYPE, WIRE_VARINT, function ? TYPE_BEGIN : TYPE_END);
    if (function)
        at = put_field(at, FIELD_NAME_ID, WIRE_VARINT, function->id + 1);
    if (function && function->line)
        at = put_field(at, FIELD_SOURCE_ID, WIRE_VARINT, function->id + 1);
    event[-1] = at - event;
    packet[-1] = at - packet;
    out->count = at - out->items;
    *clock = ns;
}

static void begin(struct timeline_writer *writer, const struct timeline_lane *lane,
                  const struct slice *slice)
{
    struct perfetto *perfetto = (struct perfetto *)writer;
    const struct trace_function *function =
        &perfetto->trace->described.functions.items[slice->function];
    bool is_interned = perfetto->latest_lanes[function->id] == lane->number + 1;
    bool has_category = function->flags & (FUNCTION_SYSTEM_CALL | FUNCTION_IMPORT);
    if (likely(is_interned && !has_category && !slice->has_argument)) {
        write_bare_event(perfetto, lane, slice->start_ns, function);
        return;
    }
    buffer *out = &writer->sink.pending;
    auto_message packet = begin_packet(perfetto, lane, slice->start_ns);
    if (!is_interned)
        intern_function(perfetto, lane, function);
    auto_message event = begin_event(out, TYPE_BEGIN);
    proto_number(out, FIELD_NAME_ID, function->id + 1);
    if (function->line)
        proto_number(out, FIELD_SOURCE_ID, function->id + 1);
    if (has_category)
        proto_text(out, FIELD_CATEGORY, function_kind(perfetto->trace, function->id));
    if (slice->has_argument)
        annotate_number(out, "argument", slice->argument);
}

static void end(struct timeline_writer *writer, const struct timeline_lane *lane,
                const struct slice_end *end)
{
    if (likely(end->frame->end == END_RETURNED && !off_cpu_sum(end->off_cpu_ns) &&
               !end->slice->values && !end->slice->result)) {
        write_bare_event((struct perfetto *)writer, lane, end->ns, NULL);
        return;
    }
    buffer *out = &writer->sink.pending;
    auto_message packet = begin_packet((struct perfetto *)writer, lane, end->ns);
    auto_message event = begin_event(out, TYPE_END);
    annotate_values(out, end->slice->values);
    annotate_values(out, end->slice->result);
    if (end->frame->end != END_RETURNED)
        annotate_text(out, "end", frame_end_name(end->frame->end));
    if (off_cpu_sum(end->off_cpu_ns)) {
        annotate_number(out, "blocked_ns", end->off_cpu_ns.blocked);
        annotate_number(out, "preempted_ns", end->off_cpu_ns.preempted);
    }
}

static void write_counter(struct perfetto *perfetto, const struct timeline_lane *lane, uint64_t ns,
                          const struct payload *payload)
{
    auto_free char *name = counter_name(payload);
    uint64_t uuid = uuid_of(KIND_COUNTER, lane->thread->pid, XXH3_64bits(name, strlen(name)));
    if (is_new_track(perfetto, uuid))
        describe_track(perfetto, lane, KIND_COUNTER, uuid, name);
    buffer *out = &perfetto->writer.sink.pending;
    auto_message packet = begin_packet(perfetto, lane, ns);
    auto_message event = begin_event(out, TYPE_COUNTER);
    proto_number(out, FIELD_TRACK, uuid);
    proto_fixed(out, FIELD_COUNTER_VALUE, payload->number);
}

static void annotate_event(buffer *out, const struct payload *payload)
{
    bool is_text;
    auto_free char *content = event_content(payload, &is_text);
    annotate_text(out, is_text ? "text" : "hex", content);
    annotate_number(out, "size", payload->size);
    if (payload->type == PAYLOAD_TYPED_EVENT)
        annotate_number(out, "type", payload->number);
}

static void marker(struct timeline_writer *writer, const struct timeline_lane *lane, uint64_t ns,
                   const struct payload *payload)
{
    struct perfetto *perfetto = (struct perfetto *)writer;
    if (payload->type == PAYLOAD_COUNTER && isfinite(payload->value)) {
        write_counter(perfetto, lane, ns, payload);
        return;
    }
    buffer *out = &writer->sink.pending;
    auto_free char *title = marker_title(payload);
    auto_message packet = begin_packet(perfetto, lane, ns);
    auto_message event = begin_event(out, TYPE_INSTANT);
    proto_text(out, FIELD_NAME, title);
    proto_text(out, FIELD_CATEGORY, marker_kind(payload));
    if (payload_is_event(payload))
        annotate_event(out, payload);
    /* Ids are of one process here, and of the whole trace there. */
    if (payload_is_flow(payload))
        proto_fixed(out, payload->type == PAYLOAD_FLOW_END ? FIELD_FLOW_END : FIELD_FLOW,
                    payload->number ^ lane->thread->pid * HASH_SPREAD);
}

static void loss(struct timeline_writer *writer, const struct timeline_lane *lane, uint64_t ns,
                 const char *what, uint64_t count)
{
    buffer *out = &writer->sink.pending;
    auto_message packet = begin_packet((struct perfetto *)writer, lane, ns);
    auto_message event = begin_event(out, TYPE_INSTANT);
    proto_text(out, FIELD_NAME, what);
    proto_text(out, FIELD_CATEGORY, "loss");
    annotate_number(out, "count", count);
}

struct error *export_perfetto(struct export_job *job)
{
    auto_free uint32_t *latest_lanes = allocate(job->trace->names.count, sizeof *latest_lanes);
    struct perfetto perfetto = {
        .writer = {.sink.fd = job->fd,
                   .add_lane = add_lane,
                   .begin = begin,
                   .end = end,
                   .marker = marker,
                   .loss = loss,
                   .on_cpu = perfetto_write_running,
                   .sample = perfetto_write_sample},
        .trace = job->trace,
        .latest_lanes = latest_lanes,
    };
    vector_each (thread, &job->trace->described.threads)
        *map_insert(&perfetto.last_threads, uuid_of(KIND_THREAD, thread->pid, thread->tid)) =
            thread->id;
    struct error *error = timeline_write(job, &perfetto.writer);
    /* An empty file would be of no known format. */
    if (!perfetto.clocks.count)
        start_sequence(&perfetto.writer.sink.pending, &(struct timeline_lane){0}, 1);
    vector_free(&perfetto.clocks);
    map_free(&perfetto.interned);
    map_free(&perfetto.tracks);
    map_free(&perfetto.last_threads);
    map_free(&perfetto.sample_entries);
    map_free(&perfetto.sampled_ns);
    return sink_close(&perfetto.writer.sink, error, &job->bytes);
}
