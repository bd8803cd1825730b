/* Makes traces for tests, through the real writer, in files that live in memory.
 *
 * A tick is 10 ns. Thread N has tid 100 + N, in process 100. All functions are in /bin/prog. */
#pragma once

#include "base/buffer.h"
#include "trace/encoder.h"
#include "trace/reader.h"

enum {
    RECORDING_TICK_NS = 10,
    RECORDING_PID = 100,
    RECORDING_SAMPLE_TICKS = 100,
};

struct recording {
    int fd;
    char path[32]; /* good in child processes too */
    struct trace_writer *writer;
    uint64_t now; /* the tick of the next event */
    VECTOR(char *) names;

    /* The block being filled. */
    VECTOR(struct event_run) runs;
    VECTOR(uint16_t) symbols;
    buffer deltas, long_deltas, operands;
    uint64_t calls, lost_events;

    struct encoder side; /* for samples and counts */
    uint64_t counted_at;

    uint32_t thread, stack, thread_count;
    uint64_t last_event;
    VECTOR(uint32_t) depths; /* by stack */
};

/* Starts on thread 0 and stack 0, with probes that cost nothing. */
struct recording recording_start(void);
void recording_set_probe_cost(struct recording *recording, uint64_t inner_ns, uint64_t outer_ns);

/* Describes a new function, and returns its id. */
uint32_t recording_add_function(struct recording *recording, const char *name);

void recording_switch(struct recording *recording, uint32_t thread, uint32_t stack);
void recording_call(struct recording *recording, uint32_t function);
/* Any symbol below EVENT_ENTER. A payload is `operand` bytes long. */
void recording_event(struct recording *recording, enum event_symbol symbol, uint64_t operand);
void recording_payload(struct recording *recording, struct payload payload);
void recording_end_block(struct recording *recording);

/* Records a script of words with spaces between them:
 *
 *     f(   calls f          )   returns     5      lets 5 ticks pass   pause  ends a wait
 *     ^f(  inherits f       )u  unwinds     @1.2   thread 1, stack 2   lost   drops 3 events
 *     )i   infers an end    )c  cuts        |      ends the block      payload
 *
 *     ~a:b  a sample in b, beneath a, which stands for 100 ticks; `~a:b*9` is 9, each after its
 * time
 *     ~!    the same in a probe      ~?a  of a wait      f+9  9 counted calls since the last `|`
 *     ~^a   the same just after a system call
 *
 * In a sample, a name that starts with `_` has no probes, and one with `.` is also inlined.
 */
void recording_play(struct recording *recording, const char *script);

/* Closes the trace as complete. The file stays until `recording_free`. */
void recording_finish(struct recording *recording);

/* Starts, plays and finishes. */
struct recording recording_of(const char *script);

struct trace *recording_open(const struct recording *recording);
buffer recording_bytes(const struct recording *recording);
void recording_replace_bytes(const struct recording *recording, const void *bytes, size_t size);

/* Flips a bit in the payload of the record at `offset`. */
void recording_damage_record(const struct recording *recording, uint64_t offset);

void recording_free(struct recording *recording);

#define auto_recording cleanup_with(recording_free)
