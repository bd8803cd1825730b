#include "wasm/stream.h"

#include "trace/values.h"

/* Beyond what the limits of `--args` let a call send. */
#define MOST_SENT_BYTES 4096
/* Some 70 years. */
#define LATEST_NS (1ULL << 61)

void wasm_stream_init(struct wasm_stream *stream, const struct wasm_module *module,
                      bool counts_only, struct trace_writer *writer)
{
    *stream = (struct wasm_stream){.module = module,
                                   .counts_only = counts_only,
                                   .ids = allocate(module->functions.count + 1, sizeof(uint32_t))};
    stream->block_runs = allocate(module->blocks.count + 1, sizeof *stream->block_runs);
    encoder_init(&stream->encoder, writer);
}

/* Describes the function, the first time. */
static uint32_t id_of(struct wasm_stream *stream, uint32_t index)
{
    if (stream->ids[index])
        return stream->ids[index] - 1;
    const struct wasm_function *function = &stream->module->functions.items[index];
    trace_write_function(
        stream->encoder.writer,
        &(struct trace_function){
            .id = stream->ran,
            .address = function->offset,
            .size = function->body.size,
            .flags = (index < stream->module->imported_functions ? FUNCTION_IMPORT : 0) |
                     (function->is_selected ? 0 : FUNCTION_UNCOUNTED),
            .name = function->name ? function->name : "",
            .file = function->file ? function->file : "",
            .line = function->line});
    stream->ran_unnamed += !function->name;
    stream->ids[index] = ++stream->ran;
    return stream->ran - 1;
}

static void add_event(struct wasm_stream *stream, unsigned symbol, uint64_t later_ns)
{
    struct encoder *encoder = &stream->encoder;
    if (!encoder->runs.count || encoder->count == BLOCK_MOST_EVENTS)
        encoder_enter_lane(encoder, (struct lane){.depth = stream->depth}, stream->ns / TICK_NS);
    stream->ns += later_ns;
    stream->sent.count = 0;
    encoder_add(encoder, symbol, stream->ns / TICK_NS);
}

static void leave(struct wasm_stream *stream, unsigned symbol, uint64_t later_ns)
{
    if (stream->watch)
        stream->watch(stream, STREAM_LEAVES, stream->ns + later_ns);
    add_event(stream, symbol, later_ns);
    stream->depth--;
}

static bool take_call(struct wasm_stream *stream, uint32_t index, uint64_t value)
{
    size_t functions = stream->module->functions.count;
    if (index >= functions + stream->module->blocks.count)
        return false;
    if (index >= functions) {
        stream->block_runs[index - functions] += value;
        return true;
    }
    uint32_t id = id_of(stream, index);
    if (stream->counts_only) {
        trace_write_attachment(
            stream->encoder.writer,
            &(struct trace_attachment){.type = ATTACHMENT_CALLS, .function = id, .number = value});
        stream->calls += value;
        return true;
    }
    uint64_t *since = map_find(&stream->counted, index), now = stream->ns / TICK_NS;
    if (since) {
        encoder_add_count(&stream->encoder, (struct count){COUNT_CALLS, 0, id, *since, now, value});
        *since = now;
        stream->calls += value;
        stream->counted_calls += value;
        return true;
    }
    if (stream->watch)
        stream->watch(stream, index, stream->ns + value);
    bool is_wide = id + EVENT_ENTER > UINT16_MAX;
    add_event(stream, is_wide ? EVENT_ENTER_WIDE : id + EVENT_ENTER, value);
    if (is_wide)
        buffer_varint(&stream->encoder.operands, id);
    stream->encoder.calls++;
    stream->calls++;
    stream->depth++;
    return true;
}

static bool stop_timing(struct wasm_stream *stream, uint64_t index)
{
    if (index >= stream->module->functions.count)
        return false;
    uint64_t now = *map_insert(&stream->counted, index) = stream->ns / TICK_NS;
    trace_write_kind(stream->encoder.writer,
                     &(struct kind_change){id_of(stream, index), KIND_COUNTED, now});
    return true;
}

static bool take_data(struct wasm_stream *stream, uint64_t value)
{
    unsigned count = value & UINT8_MAX;
    if (count > DATA_MOST_BYTES || stream->sent.count > MOST_SENT_BYTES)
        return false;
    while (count--)
        vector_push(&stream->sent, value >>= 8);
    return true;
}

static bool take_values(struct wasm_stream *stream, uint64_t index, enum moment moment)
{
    auto_vector buffer typed = {0};
    if (index >= stream->module->functions.count || !stream->depth || !stream->give_types ||
        !stream->give_types(stream, index, moment, &typed))
        return false;
    uint64_t now = stream->ns / TICK_NS;
    encoder_enter_lane(&stream->encoder, (struct lane){.depth = stream->depth}, now);
    encoder_add_payload(
        &stream->encoder,
        &(struct payload){.type = moment == MOMENT_ENTRY ? PAYLOAD_VALUES : PAYLOAD_RESULT,
                          .number = VALUES_TYPED,
                          .bytes = typed.items,
                          .size = typed.count},
        now);
    stream->sent.count = 0;
    return true;
}

static bool take_frame(struct wasm_stream *stream, uint64_t offset)
{
    if (!stream->bodies || stream->sampled.count == SAMPLE_MOST_FRAMES)
        return false;
    size_t low = 0;
    for (size_t high = stream->bodies->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (stream->bodies->items[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_guests = low && low < stream->bodies->count;
    vector_push(&stream->sampled,
                is_guests ? stream->module->imported_functions + low - 1 : UINT32_MAX);
    return true;
}

/* An import has no frame, but its timed call is open. */
static bool take_sample(struct wasm_stream *stream, bool is_in_probe, uint64_t ns)
{
    if (ns > LATEST_NS - stream->sampled_ns)
        return false;
    auto_vector sample_stack frames = {0};
    for (size_t i = 0; !is_in_probe && i < stream->sampled.count; i++) {
        uint32_t index = stream->sampled.items[i];
        if (index < stream->module->functions.count)
            vector_push(&frames, (struct sample_frame){id_of(stream, index), 0, false});
    }
    stream->sampled_ns += ns;
    stream->probe_ns += is_in_probe ? ns : 0;
    encoder_add_sample(&stream->encoder,
                       &(struct sample){0, SAMPLER_TIMER, is_in_probe ? SAMPLE_IN_PROBE : 0,
                                        stream->sampled_ns / TICK_NS, ns, frames.items,
                                        frames.count});
    return true;
}

/* False if it makes no sense. */
static bool take_word(struct wasm_stream *stream, uint32_t code, uint64_t value)
{
    value |= stream->high << 32;
    stream->high = 0;
    stream->has_finished = false;
    if (value > LATEST_NS - stream->ns)
        return false;
    switch (code) {
    case WORD_RETURN:
    case WORD_UNWOUND:
    case WORD_INFERRED:
        if (!stream->depth)
            return false;
        leave(stream, code, value);
        return true;
    case WORD_PAUSE:
        add_event(stream, code, value);
        return true;
    case WORD_DATA:
        return take_data(stream, value);
    case WORD_VALUES:
        return take_values(stream, value / MOMENT_COUNT, value % MOMENT_COUNT);
    case WORD_KEEP_FRAMES:
        stream->sampled.count = MIN(stream->sampled.count, value);
        return true;
    case WORD_FRAME:
        return take_frame(stream, value);
    case WORD_SAMPLE:
    case WORD_PROBE_SAMPLE:
        return take_sample(stream, code == WORD_PROBE_SAMPLE, value);
    case WORD_LATER:
        stream->ns += value;
        return true;
    case WORD_COUNTED:
        return stop_timing(stream, value);
    case WORD_STARTED:
        stream->has_started = true;
        stream->cost_ps = value;
        return true;
    case WORD_FINISHED:
        stream->has_finished = true;
        stream->ns += value;
        return true;
    case WORD_HIGH:
        stream->high = value;
        return true;
    default:
        return code >= WORD_CALL && take_call(stream, code - WORD_CALL, value);
    }
}

size_t wasm_stream_take(struct wasm_stream *stream, const uint8_t *bytes, size_t size)
{
    size = ALIGN_DOWN(size, WORD_BYTES);
    for (size_t at = 0; at < size && !stream->is_damaged; at += WORD_BYTES) {
        uint32_t halves[2];
        memcpy(halves, bytes + at, sizeof halves);
        if (halves[0] == WORD_AGAIN) {
            stream->words_to_skip = stream->words_taken - halves[1];
            stream->has_finished = false;
        } else if (stream->words_to_skip) {
            stream->words_to_skip--;
        } else {
            stream->words_taken++;
            stream->is_damaged = !take_word(stream, halves[0], halves[1]);
        }
    }
    return size;
}

void wasm_stream_write_clock(const struct wasm_stream *stream, uint64_t started_ns)
{
    /* The two probes do the same work, and each reads the clock at the same point of it. */
    trace_write_clock(stream->encoder.writer,
                      &(struct trace_clock){.monotonic_ns = started_ns,
                                            .tick_fs = TICK_FS,
                                            .inner_ps = stream->cost_ps / 2,
                                            .outer_ps = stream->cost_ps / 2});
}

uint64_t wasm_stream_end(struct wasm_stream *stream, uint64_t elapsed_ns)
{
    if (!wasm_stream_is_whole(stream)) {
        add_event(stream, EVENT_LOST, 0);
        buffer_varint(&stream->encoder.operands, 1);
        stream->encoder.lost_events++;
    }
    while (stream->depth)
        leave(stream, EVENT_CUT, 0);
    if (stream->counts_only)
        stream->ns = elapsed_ns;
    encoder_flush(&stream->encoder);
    return stream->ns / TICK_NS;
}

void wasm_stream_free(struct wasm_stream *stream)
{
    encoder_free(&stream->encoder);
    free(take(stream->ids));
    free(stream->block_runs);
    map_free(&stream->counted);
    vector_free(&stream->sampled);
    vector_free(&stream->sent);
}
