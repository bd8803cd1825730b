#include "tracy/wire.h"

#include <lz4.h>

enum {
    /* More than any item has beside its text, with the 8 bytes that `put` may write over. */
    MOST_FIELD_BYTES = 48,
    /* A length has 16 bits, and a location's payload holds two texts. */
    MOST_TEXT_BYTES = UINT16_MAX - 1,
    MOST_PLACE_TEXT_BYTES = 16 << 10,
    CAN_SEND_CODE = 4,
    ARCHITECTURE_X86_64 = 2, /* a trace names no processor, so its code is always this one's */
    PROCESSOR_MODEL_SIZE = 16,
    SWITCH_REASON_LINUX = 100,
    SEVERITY_SHIFT = 4,
    /* In the compact protocol, how far a narrow form's id is from that of the wide one. */
    TIME_32_BITS = 1,
    TIME_16_BITS = 2,
    LENGTH_8_BITS = 2,
};

/* Each wider form starts counting where the narrower ones end. */
#define BIAS_8_BITS (INT64_C(1) << 8)
#define BIAS_16_BITS (INT64_C(1) << 16)
#define BIAS_32_BITS (BIAS_16_BITS + (INT64_C(1) << 32))

/* The length of the longest start of the text that fits, and splits no character. */
static size_t fitting_length(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

static void append_padded(buffer *out, const char *text, size_t size)
{
    size_t end = out->count + size;
    buffer_bytes(out, text, fitting_length(text, size - 1));
    vector_resize(out, end);
}

void tracy_wire_start(struct tracy_wire *wire, const struct tracy_protocol *protocol,
                      const struct tracy_welcome *welcome)
{
    wire->protocol = protocol;
    wire->frame = allocate(TRACY_FRAME_MOST_BYTES, 1);
    for (enum tracy_item item = 0; item < ITEM_COUNT; item++)
        wire->ids[item] = tracy_item_id(protocol, item);

    buffer *out = &wire->output;
    const double tick_ns = 1;
    vector_push(out, HANDSHAKE_WELCOME);
    buffer_bytes(out, &tick_ns, sizeof tick_ns);
    buffer_unsigned(out, 0, sizeof(int64_t)); /* time zero */
    buffer_unsigned(out, 0, sizeof(int64_t)); /* the end of start-up */
    if (protocol->has_queue_delay)
        buffer_unsigned(out, 0, sizeof(uint64_t));
    buffer_unsigned(out, welcome->resolution_ns, sizeof(uint64_t));
    buffer_unsigned(out, welcome->unix_seconds, sizeof(uint64_t));
    /* Without the executable's date, the viewer asks for no source files, and reads its own. */
    buffer_unsigned(out, 0, sizeof(uint64_t));
    buffer_unsigned(out, welcome->pid, sizeof(uint64_t));
    buffer_unsigned(out, welcome->sample_ns, sizeof(int64_t));
    vector_push(out, CAN_SEND_CODE);
    vector_push(out, ARCHITECTURE_X86_64);
    append_padded(out, "", PROCESSOR_MODEL_SIZE);
    append_padded(out, welcome->program, TRACY_PROGRAM_NAME_SIZE);
    append_padded(out, welcome->host_text, TRACY_HOST_TEXT_SIZE);
}

void tracy_wire_flush(struct tracy_wire *wire)
{
    if (!wire->filled)
        return;
    buffer *out = &wire->output;
    uint32_t size = LZ4_compressBound((int)wire->filled);
    vector_reserve(out, out->count + sizeof size + size);
    char *header = (char *)out->items + out->count;
    size = LZ4_compress_default((const char *)wire->frame, header + sizeof size, (int)wire->filled,
                                (int)size);
    memcpy(header, &size, sizeof size);
    out->count += sizeof size + size;
    wire->filled = 0;
}

void tracy_wire_free(struct tracy_wire *wire)
{
    free(wire->frame);
    vector_free(&wire->output);
}

static inline void put(struct tracy_wire *wire, uint64_t value, size_t size)
{
    memcpy(wire->frame + wire->filled, &value, sizeof value);
    wire->filled += size;
}

static void put_bytes(struct tracy_wire *wire, const void *bytes, size_t size)
{
    memcpy(wire->frame + wire->filled, bytes, size);
    wire->filled += size;
}

/* An item never spans frames. */
static inline void begin_id(struct tracy_wire *wire, uint8_t id, size_t text_size)
{
    if (unlikely(wire->filled + MOST_FIELD_BYTES + text_size > TRACY_FRAME_MOST_BYTES))
        tracy_wire_flush(wire);
    put(wire, id, sizeof id);
}

void tracy_send(struct tracy_wire *wire, enum tracy_item item)
{
    begin_id(wire, wire->ids[item], 0);
}

static int64_t advance(uint64_t *reference, uint64_t ns)
{
    int64_t delta = (int64_t)(ns - *reference);
    *reference = ns;
    return delta;
}

struct time_field {
    uint8_t id, size;
    int64_t value;
};

/* For the items that have narrow forms. */
static inline struct time_field time_field(const struct tracy_wire *wire, enum tracy_item item,
                                           int64_t delta)
{
    uint8_t id = wire->ids[item];
    if (!wire->protocol->is_compact || delta < 0)
        return (struct time_field){id, sizeof(int64_t), delta};
    if (delta < BIAS_16_BITS)
        return (struct time_field){id + TIME_16_BITS, sizeof(uint16_t), delta};
    if (delta < BIAS_32_BITS)
        return (struct time_field){id + TIME_32_BITS, sizeof(uint32_t), delta - BIAS_16_BITS};
    return (struct time_field){id, sizeof(int64_t), delta - BIAS_32_BITS};
}

/* ITEM_FIRST_STRING or ITEM_SECOND_STRING, which the next item uses up. */
static void send_string(struct tracy_wire *wire, enum tracy_item item, const char *text)
{
    size_t length = fitting_length(text, MOST_TEXT_BYTES);
    size_t bias = wire->protocol->is_compact ? BIAS_8_BITS : 0;
    if (length < bias) {
        begin_id(wire, wire->ids[item] + LENGTH_8_BITS, length);
        put(wire, length, sizeof(uint8_t));
    } else {
        begin_id(wire, wire->ids[item], length);
        put(wire, length - bias, sizeof(uint16_t));
    }
    put_bytes(wire, text, length);
}

/* The caller puts the `size` bytes. */
static void begin_keyed(struct tracy_wire *wire, enum tracy_item item, uint64_t key, size_t size)
{
    begin_id(wire, wire->ids[item], size);
    put(wire, key, sizeof key);
    put(wire, size, item == ITEM_CODE ? sizeof(uint32_t) : sizeof(uint16_t));
}

void tracy_send_thread(struct tracy_wire *wire, uint32_t tid)
{
    if (likely(tid == wire->tid))
        return;
    tracy_send(wire, ITEM_THREAD_CONTEXT);
    put(wire, tid, sizeof tid);
    wire->tid = tid;
    wire->thread_ns = 0;
}

void tracy_send_process_of(struct tracy_wire *wire, uint32_t tid, uint32_t pid)
{
    tracy_send(wire, ITEM_TID_TO_PID);
    put(wire, tid, sizeof(uint64_t));
    put(wire, pid, sizeof(uint64_t));
}

void tracy_send_zone_begin(struct tracy_wire *wire, uint64_t ns, uint64_t location)
{
    struct time_field time = time_field(wire, ITEM_ZONE_BEGIN, advance(&wire->thread_ns, ns));
    begin_id(wire, time.id, 0);
    put(wire, time.value, time.size);
    put(wire, location, sizeof location);
}

void tracy_send_zone_begin_at(struct tracy_wire *wire, uint64_t ns, const struct tracy_place *place)
{
    size_t name_length = fitting_length(place->name, MOST_PLACE_TEXT_BYTES);
    size_t file_length = fitting_length(place->file, MOST_PLACE_TEXT_BYTES);
    begin_keyed(wire, ITEM_LOCATION_PAYLOAD, 0,
                2 * sizeof(uint32_t) + name_length + 1 + file_length + 1);
    put(wire, 0, sizeof(uint32_t)); /* no colour */
    put(wire, place->line, sizeof place->line);
    put_bytes(wire, place->name, name_length);
    put(wire, 0, 1);
    put_bytes(wire, place->file, file_length);
    put(wire, 0, 1);
    tracy_send(wire, ITEM_ZONE_BEGIN_WITH_PAYLOAD);
    put(wire, advance(&wire->thread_ns, ns), sizeof(int64_t));
}

void tracy_send_zone_text(struct tracy_wire *wire, enum tracy_item item, const char *text)
{
    send_string(wire, ITEM_FIRST_STRING, text);
    tracy_send(wire, item);
}

void tracy_send_zone_value(struct tracy_wire *wire, uint64_t value)
{
    tracy_send(wire, ITEM_ZONE_VALUE);
    put(wire, value, sizeof value);
}

void tracy_send_zone_end(struct tracy_wire *wire, uint64_t ns)
{
    struct time_field time = time_field(wire, ITEM_ZONE_END, advance(&wire->thread_ns, ns));
    begin_id(wire, time.id, 0);
    put(wire, time.value, time.size);
}

void tracy_send_message(struct tracy_wire *wire, uint64_t ns, enum tracy_severity severity,
                        const char *text)
{
    send_string(wire, ITEM_FIRST_STRING, text);
    tracy_send(wire, ITEM_MESSAGE);
    put(wire, ns, sizeof ns);
    if (wire->protocol->is_compact)
        put(wire, severity << SEVERITY_SHIFT, sizeof(uint8_t));
}

void tracy_send_trace_info(struct tracy_wire *wire, const char *text)
{
    send_string(wire, ITEM_FIRST_STRING, text);
    tracy_send(wire, ITEM_TRACE_INFO);
    put(wire, 0, sizeof(int64_t)); /* its time */
}

void tracy_send_plot(struct tracy_wire *wire, uint64_t ns, uint64_t name, double value)
{
    tracy_send(wire, ITEM_PLOT);
    put(wire, name, sizeof name);
    put(wire, advance(&wire->thread_ns, ns), sizeof(int64_t));
    put_bytes(wire, &value, sizeof value);
}

void tracy_send_frame_mark(struct tracy_wire *wire, uint64_t ns)
{
    tracy_send(wire, ITEM_FRAME_MARK);
    put(wire, ns, sizeof ns);
    put(wire, 0, sizeof(uint64_t)); /* the main set of frames */
}

void tracy_send_switch(struct tracy_wire *wire, uint64_t ns, uint8_t cpu, uint32_t old_tid,
                       uint32_t new_tid, enum tracy_thread_state state)
{
    tracy_send(wire, ITEM_SWITCH);
    put(wire, advance(&wire->kernel_ns, ns), sizeof(int64_t));
    put(wire, old_tid, sizeof old_tid);
    put(wire, new_tid, sizeof new_tid);
    put(wire, cpu, sizeof cpu);
    put(wire, SWITCH_REASON_LINUX, sizeof(uint8_t));
    put(wire, state, sizeof(uint8_t));
    if (wire->protocol->has_switch_details)
        put(wire, 0, 3 * sizeof(uint8_t));
}

void tracy_send_sample(struct tracy_wire *wire, uint64_t ns, uint32_t tid,
                       const uint64_t *addresses, size_t count)
{
    begin_keyed(wire, ITEM_STACK_PAYLOAD, 0, count * sizeof *addresses);
    put_bytes(wire, addresses, count * sizeof *addresses);
    struct time_field time = time_field(wire, ITEM_SAMPLE, advance(&wire->kernel_ns, ns));
    begin_id(wire, time.id, 0);
    if (wire->protocol->is_compact)
        put(wire, tid, sizeof tid);
    put(wire, time.value, time.size);
    if (!wire->protocol->is_compact)
        put(wire, tid, sizeof tid);
}

void tracy_send_name(struct tracy_wire *wire, enum tracy_item item, uint64_t key, const char *text)
{
    size_t length = fitting_length(text, MOST_TEXT_BYTES);
    begin_keyed(wire, item, key, length);
    put_bytes(wire, text, length);
}

void tracy_send_location(struct tracy_wire *wire, uint64_t name, uint64_t file, uint32_t line)
{
    tracy_send(wire, ITEM_LOCATION);
    put(wire, 0, sizeof(uint64_t)); /* the zone goes by its function's name */
    put(wire, name, sizeof name);
    put(wire, file, sizeof file);
    put(wire, line, sizeof line);
    put(wire, 0, 3 * sizeof(uint8_t)); /* no colour */
}

void tracy_send_address(struct tracy_wire *wire, uint64_t address,
                        const struct tracy_symbol *symbol)
{
    send_string(wire, ITEM_FIRST_STRING, symbol->module);
    tracy_send(wire, ITEM_FRAME_COUNT);
    put(wire, address, sizeof address);
    put(wire, 1, sizeof(uint8_t));
    send_string(wire, ITEM_FIRST_STRING, symbol->place.name);
    send_string(wire, ITEM_SECOND_STRING, symbol->place.file);
    tracy_send(wire, ITEM_FRAME);
    put(wire, symbol->place.line, sizeof symbol->place.line);
    put(wire, symbol->address, sizeof symbol->address);
    put(wire, symbol->size, sizeof symbol->size);
}

void tracy_send_symbol(struct tracy_wire *wire, uint64_t address, const struct tracy_place *place)
{
    send_string(wire, ITEM_FIRST_STRING, place->file);
    tracy_send(wire, ITEM_SYMBOL);
    put(wire, place->line, sizeof place->line);
    put(wire, address, sizeof address);
}

void tracy_send_code(struct tracy_wire *wire, uint64_t address, const uint8_t *code, size_t size)
{
    begin_keyed(wire, ITEM_CODE, address, size);
    put_bytes(wire, code, size);
}

void tracy_send_no_source_file(struct tracy_wire *wire, uint32_t request)
{
    tracy_send(wire, ITEM_NO_SOURCE_FILE);
    put(wire, request, sizeof request);
}
