#include "support/recording.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/mman.h>

#include "support/test.h"

enum {
    FS_PER_NS = 1000000,
    PS_PER_NS = 1000,
    FIRST_ADDRESS = 0x1000,
    FUNCTION_SIZE = 0x10,
    SCRIPTED_LOST_EVENTS = 3,
};

void recording_set_probe_cost(struct recording *recording, uint64_t inner_ns, uint64_t outer_ns)
{
    trace_write_clock(recording->writer,
                      &(struct trace_clock){.tick_fs = RECORDING_TICK_NS * FS_PER_NS,
                                            .inner_ps = inner_ns * PS_PER_NS,
                                            .outer_ps = outer_ns * PS_PER_NS});
}

struct recording recording_start(void)
{
    static const char *const command[] = {"prog", "an argument"};
    struct recording recording = {.fd = memfd_create("trace", 0)};
    assert_true(recording.fd >= 0);
    snprintf(recording.path, sizeof recording.path, "/proc/self/fd/%d", recording.fd);
    recording.writer = trace_writer_open(
        recording.fd, &(struct trace_start){command, COUNT_OF(command), .clock = "exact"});
    encoder_init(&recording.side, recording.writer);
    recording_set_probe_cost(&recording, 0, 0);
    trace_write_module(
        recording.writer,
        &(struct trace_module){
            .path = "/bin/prog", .build_id = "abcd", .functions = 9, .traced = 7, .refused = 2});
    recording_switch(&recording, 0, 0);
    return recording;
}

uint32_t recording_add_function(struct recording *recording, const char *name)
{
    uint32_t id = recording->names.count;
    vector_push(&recording->names, string_copy(name));
    trace_write_function(recording->writer,
                         &(struct trace_function){.id = id,
                                                  .address = FIRST_ADDRESS + id * FUNCTION_SIZE,
                                                  .size = FUNCTION_SIZE,
                                                  .name = name,
                                                  .file = "prog.c",
                                                  .line = id + 1});
    return id;
}

void recording_end_block(struct recording *recording)
{
    encoder_flush(&recording->side);
    recording->counted_at = recording->now;
    if (!recording->runs.count)
        return;
    struct event_block block = {
        .runs = recording->runs.items,
        .run_count = recording->runs.count,
        .symbols = recording->symbols.items,
        .deltas = recording->deltas.items,
        .event_count = recording->symbols.count,
        .long_deltas = recording->long_deltas.items,
        .long_deltas_size = recording->long_deltas.count,
        .operands = recording->operands.items,
        .operands_size = recording->operands.count,
        .calls = recording->calls,
        .lost_events = recording->lost_events,
        .first_tick = recording->runs.items[0].start,
        .last_tick = recording->last_event,
    };
    trace_write_block(recording->writer, &block);
    recording->runs.count = recording->symbols.count = recording->deltas.count = 0;
    recording->long_deltas.count = recording->operands.count = 0;
    recording->calls = recording->lost_events = 0;
}

static void begin_run(struct recording *recording, uint64_t start)
{
    if (recording->runs.count == BLOCK_MOST_RUNS)
        recording_end_block(recording);
    vector_push(&recording->runs,
                (struct event_run){.thread = recording->thread,
                                   .stack = recording->stack,
                                   .depth = recording->depths.items[recording->stack],
                                   .start = start});
    recording->last_event = start;
}

void recording_switch(struct recording *recording, uint32_t thread, uint32_t stack)
{
    for (uint32_t id = recording->thread_count; id <= thread; id = ++recording->thread_count)
        trace_write_thread(recording->writer,
                           &(struct trace_thread){id, RECORDING_PID, RECORDING_PID + id,
                                                  .name = id ? "worker" : "prog"});
    vector_resize(&recording->depths, MAX(recording->depths.count, stack + 1));
    recording->thread = thread;
    recording->stack = stack;
    begin_run(recording, recording->now);
}

static void add_event(struct recording *recording, uint16_t symbol)
{
    if (recording->symbols.count == BLOCK_MOST_EVENTS)
        recording_end_block(recording);
    if (!recording->runs.count)
        begin_run(recording, recording->last_event);
    uint64_t delta = recording->now - recording->last_event;
    recording->last_event = recording->now;
    vector_last(&recording->runs)->events++;
    vector_push(&recording->symbols, symbol);
    vector_push(&recording->deltas, MIN(delta, DELTA_LONG));
    if (delta >= DELTA_LONG)
        buffer_varint(&recording->long_deltas, delta);
}

void recording_call(struct recording *recording, uint32_t function)
{
    if (function > UINT16_MAX - EVENT_ENTER) {
        recording_event(recording, EVENT_ENTER_WIDE, function);
        return;
    }
    add_event(recording, EVENT_ENTER + function);
    recording->depths.items[recording->stack]++;
    recording->calls++;
}

void recording_event(struct recording *recording, enum event_symbol symbol, uint64_t operand)
{
    add_event(recording, symbol);
    uint32_t *depth = &recording->depths.items[recording->stack];
    bool opens = symbol == EVENT_ENTER_WIDE || symbol == EVENT_INHERIT;
    *depth += opens - (symbol <= EVENT_CUT && *depth);
    recording->calls += symbol == EVENT_ENTER_WIDE;
    recording->lost_events += symbol == EVENT_LOST ? operand : 0;
    if (symbol == EVENT_PAYLOAD)
        buffer_varint(&recording->operands, UINT16_MAX); /* a type that nobody knows */
    if (opens || symbol == EVENT_LOST || symbol == EVENT_PAYLOAD)
        buffer_varint(&recording->operands, operand);
    if (symbol == EVENT_PAYLOAD)
        vector_resize(&recording->operands, recording->operands.count + operand);
}

void recording_payload(struct recording *recording, struct payload payload)
{
    recording_event(recording, EVENT_PAUSE, 0);
    *vector_last(&recording->symbols) = EVENT_PAYLOAD;
    payload_write(&recording->operands, &payload);
}

static uint32_t function_named(struct recording *recording, const char *name)
{
    for (uint32_t id = 0; id < recording->names.count; id++)
        if (strcmp(recording->names.items[id], name) == 0)
            return id;
    return recording_add_function(recording, name);
}

static struct sample_frame frame_named(struct recording *recording, const char *name)
{
    size_t known = recording->names.count;
    uint32_t id = function_named(recording, name);
    if (id == known && strchr("_.", *name))
        trace_write_function(
            recording->writer,
            &(struct trace_function){.id = id, .flags = FUNCTION_UNCOUNTED, .name = name});
    return (struct sample_frame){id, 0, *name == '.'};
}

static void play_samples(struct recording *recording, char *word)
{
    char *names = strsep(&word, "*");
    uint8_t flags = *names == '!'   ? SAMPLE_IN_PROBE
                    : *names == '?' ? SAMPLE_WAITING
                    : *names == '^' ? SAMPLE_AFTER_SYSCALL
                                    : 0;
    auto_vector sample_stack stack = {0};
    for (names += flags != 0; names && *names;)
        vector_push(&stack, frame_named(recording, strsep(&names, ":")));
    for (uint64_t left = word ? strtoull(word, NULL, 10) : 1; left; left--) {
        recording->now += word ? RECORDING_SAMPLE_TICKS / 2 : 0;
        encoder_add_sample(&recording->side,
                           &(struct sample){recording->thread, SAMPLER_TIMER, flags, recording->now,
                                            (uint64_t)RECORDING_SAMPLE_TICKS * RECORDING_TICK_NS,
                                            stack.items, stack.count});
        recording->now += word ? RECORDING_SAMPLE_TICKS / 2 : 0;
    }
}

/* `cpu+N` is N ticks of the thread's CPU time, and `queued+N` of waiting for a processor. */
static void play_count(struct recording *recording, char *word)
{
    const char *name = strsep(&word, "+");
    struct count count = {COUNT_CALLS,           recording->thread, 0,
                          recording->counted_at, recording->now,    strtoull(word, NULL, 10)};
    if (strcmp(name, "cpu") == 0 || strcmp(name, "queued") == 0) {
        count.type = *name == 'c' ? COUNT_CPU_NS : COUNT_QUEUED_NS;
        count.amount *= RECORDING_TICK_NS;
    } else {
        count.function = function_named(recording, name);
    }
    encoder_add_count(&recording->side, count);
}

static void play_word(struct recording *recording, char *word)
{
    static const char *const events[] = {
        [EVENT_RETURN] = ")",        [EVENT_UNWOUND] = ")u",  [EVENT_INFERRED] = ")i",
        [EVENT_CUT] = ")c",          [EVENT_PAUSE] = "pause", [EVENT_LOST] = "lost",
        [EVENT_PAYLOAD] = "payload",
    };
    for (size_t symbol = 0; symbol < COUNT_OF(events); symbol++) {
        if (events[symbol] && strcmp(events[symbol], word) == 0) {
            recording_event(recording, symbol, SCRIPTED_LOST_EVENTS);
            return;
        }
    }
    char *last = word + strlen(word) - 1;
    if (*last == '(') {
        *last = 0;
        if (*word == '^')
            recording_event(recording, EVENT_INHERIT, function_named(recording, word + 1));
        else
            recording_call(recording, function_named(recording, word));
    } else if (*word == '~') {
        play_samples(recording, word + 1);
    } else if (strchr(word, '+')) {
        play_count(recording, word);
    } else if (*word == '@') {
        char *dot;
        uint32_t thread = strtoul(word + 1, &dot, 10);
        recording_switch(recording, thread, strtoul(dot + 1, NULL, 10));
    } else if (*word == '|') {
        recording_end_block(recording);
    } else {
        assert_true(isdigit((unsigned char)*word));
        recording->now += strtoull(word, NULL, 10);
    }
}

void recording_play(struct recording *recording, const char *script)
{
    auto_free char *words = string_copy(script);
    char *rest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        play_word(recording, word);
}

void recording_finish(struct recording *recording)
{
    recording_end_block(recording);
    uint64_t size;
    struct trace_end end = {.ticks = recording->now, .complete = true};
    assert_succeeds(trace_writer_close(take(recording->writer), &end, &size));
    assert_int_equal(size, lseek(recording->fd, 0, SEEK_END));
}

struct recording recording_of(const char *script)
{
    struct recording recording = recording_start();
    recording_play(&recording, script);
    recording_finish(&recording);
    return recording;
}

struct trace *recording_open(const struct recording *recording)
{
    struct trace *trace = NULL;
    assert_succeeds(trace_open(recording->path, NULL, &trace));
    return trace;
}

buffer recording_bytes(const struct recording *recording)
{
    buffer bytes = {0};
    vector_resize(&bytes, lseek(recording->fd, 0, SEEK_END));
    assert_int_equal(pread(recording->fd, bytes.items, bytes.count, 0), bytes.count);
    return bytes;
}

void recording_replace_bytes(const struct recording *recording, const void *bytes, size_t size)
{
    assert_int_equal(ftruncate(recording->fd, 0), 0);
    assert_int_equal(pwrite(recording->fd, bytes, size, 0), size);
}

void recording_damage_record(const struct recording *recording, uint64_t offset)
{
    auto_vector buffer bytes = recording_bytes(recording);
    bytes.items[offset + RECORD_HEADER_SIZE] ^= 1;
    recording_replace_bytes(recording, bytes.items, bytes.count);
}

void recording_free(struct recording *recording)
{
    close(recording->fd);
    encoder_free(&recording->side);
    vector_each (name, &recording->names)
        free(*name);
    vector_free(&recording->names);
    vector_free(&recording->runs);
    vector_free(&recording->symbols);
    vector_free(&recording->deltas);
    vector_free(&recording->long_deltas);
    vector_free(&recording->operands);
    vector_free(&recording->depths);
}
