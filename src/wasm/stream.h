/* Turns what a running guest sends into a trace.
 *
 * The guest sends words of 8 bytes, little-endian: a u32 code, then a u32 value. js/probes.mjs and
 * wasi_probes.c write them. Nothing in them is trusted. */
#pragma once

#include "trace/encoder.h"
#include "wasm/module.h"

#define WORD_BYTES 8

/* Unless it says otherwise, a word's value is the nanoseconds since the word before. */
enum word_code {
    WORD_RETURN = EVENT_RETURN,
    WORD_UNWOUND = EVENT_UNWOUND,
    WORD_INFERRED = EVENT_INFERRED,
    WORD_PAUSE = EVENT_PAUSE,
    /* The sender goes back to where it had sent this many other words, modulo 2^32. */
    WORD_AGAIN = 12,
    WORD_STARTED = 13,  /* the value is what the probes of a call cost, in picoseconds */
    WORD_FINISHED = 14, /* nothing that happened is unsent */
    WORD_HIGH = 15,     /* the value is the upper half of the next word's */
    /* And above: a call of function `code - WORD_CALL`. When counting, the value is how many. */
    WORD_CALL = 16,
};

struct wasm_stream {
    const struct wasm_module *module;
    struct encoder encoder;
    bool counts_only;
    uint32_t *ids; /* by function: 1 + its id in the trace, or 0 if it hasn't run */
    uint32_t depth;
    uint32_t words_taken, words_to_skip;
    uint64_t ns, high;
    uint64_t cost_ps;
    bool has_started, has_finished, is_damaged;
    uint64_t calls;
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

/* Marks a loss unless it is whole, ends the open frames, writes what is left and frees the stream's
 * memory; its totals stay. Gives the last tick. A guest that only counts has no clock, so
 * `elapsed_ns` is taken for its time. */
uint64_t wasm_stream_end(struct wasm_stream *stream, uint64_t elapsed_ns);
