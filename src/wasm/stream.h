/* Turns what a running guest sends into a trace.
 *
 * The guest sends words of 8 bytes, little-endian: a u32 code, then a u32 value. js/probes.mjs and
 * wasi_probes.c write them. Nothing in them is trusted. */
#pragma once

#include "trace/encoder.h"
#include "wasm/rewrite.h"

#define STREAM_LEAVES UINT32_MAX
#define WORD_BYTES 8
#define DATA_MOST_BYTES 3
/* A finer tick would only store noise: a guest takes ten times as long to read the clock. */
#define TICK_NS 4
#define TICK_FS (TICK_NS * 1000000)

/* Unless it says otherwise, a word's value is the nanoseconds since the word before. */
enum word_code {
    WORD_RETURN = EVENT_RETURN,
    WORD_UNWOUND = EVENT_UNWOUND,
    WORD_INFERRED = EVENT_INFERRED,
    WORD_PAUSE = EVENT_PAUSE,
    /* The engine's samples come last, each with a change of the stack of the one before. */
    WORD_KEEP_FRAMES = 3, /* the value is how many of the outermost stay */
    WORD_FRAME = 4,       /* the value is where its body starts, in the rewritten module */
    WORD_DATA = 5, /* the value's lowest byte says how many of the others are bytes of values */
    WORD_VALUES =
        7, /* those are whole; the value is their function * MOMENT_COUNT + their moment */
    WORD_SAMPLE = 8, /* the value is the nanoseconds since the sample before */
    WORD_PROBE_SAMPLE = 9,
    WORD_LATER = 10,   /* only time passes */
    WORD_COUNTED = 11, /* the value is a function, which is only counted from here on */
    /* The sender goes back to where it had sent this many other words, modulo 2^32. */
    WORD_AGAIN = 12,
    WORD_STARTED = 13,  /* the value is what the probes of a call cost, in picoseconds */
    WORD_FINISHED = 14, /* nothing that happened is unsent */
    WORD_HIGH = 15,     /* the value is the upper half of the next word's */
    /* And above: a call of function `code - WORD_CALL`. If that is only counted, the value is how
     * many. The blocks that are counted follow the functions. */
    WORD_CALL = 16,
};

struct wasm_stream {
    const struct wasm_module *module;
    struct encoder encoder;
    bool counts_only;
    uint32_t *ids;        /* by function: 1 + its id in the trace, or 0 if it hasn't run */
    uint64_t *block_runs; /* by block of the module */
    uint32_t depth;
    /* Or NULL. Called before a call of `function` begins at that time; or with STREAM_LEAVES,
     * before the innermost ends. */
    void (*watch)(struct wasm_stream *stream, uint32_t function, uint64_t ns);
    buffer sent; /* bytes of values, since the last event */
    /* Or NULL. Appends them as in trace/values.h; false if they make no sense. */
    bool (*give_types)(struct wasm_stream *stream, uint32_t function, enum moment moment,
                       buffer *typed);
    const wasm_offset_list *bodies; /* of the rewritten module, for samples; or NULL */
    struct map counted;             /* function -> the tick of its last count */
    VECTOR(uint32_t) sampled;       /* a stack of functions, with UINT32_MAX for one of ours */
    uint64_t sampled_ns, probe_ns;
    uint32_t words_taken, words_to_skip;
    uint64_t ns, high;
    uint64_t cost_ps;
    bool has_started, has_finished, is_damaged;
    uint64_t calls, counted_calls;
    uint32_t ran, ran_unnamed;
};

void wasm_stream_init(struct wasm_stream *stream, const struct wasm_module *module,
                      bool counts_only, struct trace_writer *writer);

/* Takes the whole words, and gives their size. The rest is for the caller to bring again. */
size_t wasm_stream_take(struct wasm_stream *stream, const uint8_t *bytes, size_t size);

/* Writes the clock entry. The guest's time 0 was at this moment of CLOCK_MONOTONIC. */
void wasm_stream_write_clock(const struct wasm_stream *stream, uint64_t started_ns);

/* Whether the guest has said that it sent all, and all made sense. */
static inline bool wasm_stream_is_whole(const struct wasm_stream *stream)
{
    return stream->has_finished && !stream->is_damaged;
}

/* Marks a loss unless it is whole, ends the open frames and writes what is left. Gives the last
 * tick. A guest that only counts has no clock, so `elapsed_ns` is taken for its time. */
uint64_t wasm_stream_end(struct wasm_stream *stream, uint64_t elapsed_ns);
void wasm_stream_free(struct wasm_stream *stream);
