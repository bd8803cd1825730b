#include "wasm/stream.h"

/* A finer tick would only store noise: a guest takes ten times as long to read the clock. */
#define TICK_NS 4
#define NS_IN_FS 1000000
/* Some 70 years. */
#define LATEST_NS (1ULL << 61)

void wasm_stream_init(struct wasm_stream *stream, const struct wasm_module *module,
                      bool counts_only, struct trace_writer *writer)
{
    *stream = (struct wasm_stream){.module = module,
                                   .counts_only = counts_only,
                                   .ids = allocate(module->functions.count + 1, sizeof(uint32_t))};
    encoder_init(&stream->encoder, writer);
}

static uint32_t introduce(struct wasm_stream *stream, uint32_t index)
{
    const struct wasm_function *function = &stream->module->functions.items[index];
    trace_write_function(
        stream->encoder.writer,
        &(struct trace_function){
            .id = stream->ran,
            .address = function->offset,
            .size = function->body.size,
            .flags = index < stream->module->imported_functions ? FUNCTION_IMPORT : 0,
            .name = function->name ? function->name : "",
            .file = function->file ? function->file : "",
            .line = function->line});
    stream->ran_unnamed += !function->name;
    return stream->ids[index] = ++stream->ran;
}

static void add_event(struct wasm_stream *stream, unsigned symbol, uint64_t later_ns)
{
    struct encoder *encoder = &stream->encoder;
    if (!encoder->runs.count || encoder->count == BLOCK_MOST_EVENTS)
        encoder_enter_lane(encoder, (struct lane){.depth = stream->depth}, stream->ns / TICK_NS);
    stream->ns += later_ns;
    encoder_add(encoder, symbol, stream->ns / TICK_NS);
}

static bool take_call(struct wasm_stream *stream, uint32_t index, uint64_t value)
{
    if (index >= stream->module->functions.count)
        return false;
    uint32_t id = (stream->ids[index] ?: introduce(stream, index)) - 1;
    if (stream->counts_only) {
        trace_write_attachment(
            stream->encoder.writer,
            &(struct trace_attachment){.type = ATTACHMENT_CALLS, .function = id, .number = value});
        stream->calls += value;
        return true;
    }
    bool is_wide = id + EVENT_ENTER > UINT16_MAX;
    add_event(stream, is_wide ? EVENT_ENTER_WIDE : id + EVENT_ENTER, value);
    if (is_wide)
        buffer_varint(&stream->encoder.operands, id);
    stream->encoder.calls++;
    stream->calls++;
    stream->depth++;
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
        add_event(stream, code, value);
        stream->depth--;
        return true;
    case WORD_PAUSE:
        add_event(stream, code, value);
        return true;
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
                                            .tick_fs = TICK_NS * NS_IN_FS,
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
    for (; stream->depth; stream->depth--)
        add_event(stream, EVENT_CUT, 0);
    if (stream->counts_only)
        stream->ns = elapsed_ns;
    encoder_flush(&stream->encoder);
    encoder_free(&stream->encoder);
    free(take(stream->ids));
    return stream->ns / TICK_NS;
}
