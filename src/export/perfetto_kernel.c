/* The scheduler's switches and the samples, as Perfetto would have recorded them itself. */
#include "export/perfetto.h"

enum {
    FTRACE_PROCESSOR = 1,
    FTRACE_EVENT = 2,
    FTRACE_TIME = 1,
    FTRACE_TID = 2,
    FTRACE_SWITCH = 4,
    SWITCH_FROM = 1, /* the name, then the tid and the priority */
    SWITCH_STATE = 4,
    SWITCH_TO = 5,
    USUAL_PRIORITY = 120,
    STATE_RUNNABLE = 0,
    STATE_SLEEPING = 1,
    /* Only a damaged trace has more, and Perfetto sizes tables by the number. */
    MOST_PROCESSORS = 4096,

    DEFAULTS_SAMPLES = 12,
    SAMPLES_TIMEBASE = 1,
    TIMEBASE_COUNTER = 4,
    COUNTER_CPU_CLOCK = 1,
    SAMPLE_PROCESSOR = 1,
    SAMPLE_PID = 2,
    SAMPLE_TID = 3,
    SAMPLE_STACK = 4,
    SAMPLE_MODE = 5,
    SAMPLE_COUNT = 6,
    MODE_KERNEL = 1,
    MODE_USER = 2,

    INTERNED_FUNCTION_NAME = 5,
    INTERNED_FRAME = 6,
    INTERNED_STACK = 7,
    INTERNED_PATH = 17,
    INTERNED_MAPPING = 19,
    FRAME_NAME = 2,
    FRAME_MAPPING = 3,
    FRAME_ADDRESS = 4,
    MAPPING_PATH = 7,
    STACK_FRAME = 2,
};

/* Keys of `sample_entries` from here on are of mappings. */
#define MAPPING_KEYS (UINT64_C(1) << 32)

static void write_task(buffer *out, unsigned first_field, const struct trace_thread *thread)
{
    proto_text(out, first_field, thread->name);
    proto_number(out, first_field + 1, thread->tid);
    proto_number(out, first_field + 2, USUAL_PRIORITY);
}

static void write_switch(buffer *out, uint64_t ns, const struct trace_thread *from, unsigned state,
                         const struct trace_thread *to)
{
    auto_message event = proto_begin(out, FTRACE_EVENT);
    proto_number(out, FTRACE_TIME, ns);
    proto_number(out, FTRACE_TID, from->tid);
    auto_message change = proto_begin(out, FTRACE_SWITCH);
    write_task(out, SWITCH_FROM, from);
    proto_number(out, SWITCH_STATE, state);
    write_task(out, SWITCH_TO, to);
}

/* What else ran is unknown, so the processor looks idle on either side. */
void perfetto_write_running(struct timeline_writer *writer, const struct stretch *stretch)
{
    static const struct trace_thread idle = {.name = "swapper"};
    if (stretch->processor >= MOST_PROCESSORS)
        return;
    buffer *out = &writer->sink.pending;
    auto_message packet = proto_begin(out, TRACE_PACKET);
    auto_message bundle = proto_begin(out, PACKET_FTRACE);
    proto_number(out, FTRACE_PROCESSOR, stretch->processor);
    write_switch(out, stretch->start_ns, &idle, STATE_RUNNABLE, stretch->thread);
    write_switch(out, stretch->end_ns, stretch->thread,
                 stretch->departure == PAYLOAD_PREEMPTED ? STATE_RUNNABLE : STATE_SLEEPING, &idle);
}

static void start_samples(buffer *out)
{
    auto_message packet = proto_begin(out, TRACE_PACKET);
    proto_number(out, PACKET_TIME, 0);
    proto_number(out, PACKET_SEQUENCE, SAMPLE_SEQUENCE);
    proto_number(out, PACKET_FLAGS, FLAG_STATE_CLEARED);
    auto_message defaults = proto_begin(out, PACKET_DEFAULTS);
    auto_message samples = proto_begin(out, DEFAULTS_SAMPLES);
    auto_message timebase = proto_begin(out, SAMPLES_TIMEBASE);
    proto_number(out, TIMEBASE_COUNTER, COUNTER_CPU_CLOCK);
}

static uint64_t intern_mapping(struct perfetto *perfetto, const struct trace_function *function)
{
    uint64_t id = (uint64_t)function->module + 1;
    if ((*map_insert(&perfetto->sample_entries, MAPPING_KEYS + id))++)
        return id;
    buffer *out = &perfetto->writer.sink.pending;
    const char *name = trace_module_name(perfetto->trace, function->id);
    perfetto_intern_text(out, INTERNED_PATH, id, *name ? name : "[unknown]");
    struct proto_message mapping = proto_begin(out, INTERNED_MAPPING);
    proto_number(out, ENTRY_ID, id);
    proto_number(out, MAPPING_PATH, id);
    proto_end(&mapping);
    return id;
}

static void intern_frame(struct perfetto *perfetto, uint32_t id)
{
    if ((*map_insert(&perfetto->sample_entries, id))++)
        return;
    buffer *out = &perfetto->writer.sink.pending;
    const struct trace_function *function = &perfetto->trace->described.functions.items[id];
    uint64_t mapping = intern_mapping(perfetto, function);
    perfetto_intern_text(out, INTERNED_FUNCTION_NAME, id + 1,
                         trace_function_name(perfetto->trace, id));
    auto_message frame = proto_begin(out, INTERNED_FRAME);
    proto_number(out, ENTRY_ID, id + 1);
    proto_number(out, FRAME_NAME, id + 1);
    proto_number(out, FRAME_MAPPING, mapping);
    proto_number(out, FRAME_ADDRESS, function->address);
}

/* Each sample has a stack of its own: Perfetto merges equal ones, and we need remember none. */
static void intern_stack(struct perfetto *perfetto, const struct sample_path *path)
{
    buffer *out = &perfetto->writer.sink.pending;
    auto_message interned = proto_begin(out, PACKET_INTERNED);
    vector_each (step, &path->steps)
        intern_frame(perfetto, step->function);
    auto_message stack = proto_begin(out, INTERNED_STACK);
    proto_number(out, ENTRY_ID, perfetto->samples);
    vector_each (step, &path->steps)
        proto_number(out, STACK_FRAME, step->function + 1);
}

void perfetto_write_sample(struct timeline_writer *writer, const struct timeline_lane *lane,
                           const struct stretch *stretch, const struct sample *sample,
                           const struct sample_path *path)
{
    (void)lane;
    struct perfetto *perfetto = (struct perfetto *)writer;
    buffer *out = &writer->sink.pending;
    if (!perfetto->samples++)
        start_samples(out);
    uint32_t processor = stretch->processor < MOST_PROCESSORS ? stretch->processor : 0;
    auto_message packet = proto_begin(out, TRACE_PACKET);
    proto_number(out, PACKET_TIME, stretch->end_ns);
    proto_number(out, PACKET_SEQUENCE, SAMPLE_SEQUENCE);
    intern_stack(perfetto, path);
    auto_message fields = proto_begin(out, PACKET_SAMPLE);
    proto_number(out, SAMPLE_PROCESSOR, processor);
    proto_number(out, SAMPLE_PID, stretch->thread->pid);
    proto_number(out, SAMPLE_TID, stretch->thread->tid);
    proto_number(out, SAMPLE_STACK, perfetto->samples);
    proto_number(out, SAMPLE_MODE, sample->flags & SAMPLE_IN_KERNEL ? MODE_KERNEL : MODE_USER);
    proto_number(out, SAMPLE_COUNT, *map_insert(&perfetto->sampled_ns, processor) += sample->ns);
}
