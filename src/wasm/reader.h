/* Reads the values of WebAssembly's binary format. As with a cursor, a failed read gives zeroes and
 * the reader stays at its end; the first failure is kept, with its place and cause. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct wasm_span {
    const uint8_t *bytes;
    size_t size;
};

struct wasm_fault {
    const uint8_t *at; /* NULL while all is well */
    char cause[160];
    /* The highest index of a type so far. Types may name later ones, so it is checked last. */
    const uint8_t *highest_type_at;
    uint64_t highest_type;
};

struct wasm_reader {
    struct cursor in;
    struct wasm_fault *fault; /* shared with the readers that are cut from this one */
};

static inline struct wasm_reader wasm_reader_over(struct wasm_span span, struct wasm_fault *fault)
{
    return (struct wasm_reader){cursor_over(span.bytes, span.size), fault};
}

static inline bool wasm_is_sound(const struct wasm_reader *reader)
{
    return !reader->fault->at;
}

/* What was read since `start`. */
static inline struct wasm_span wasm_since(const struct wasm_reader *reader, const uint8_t *start)
{
    return (struct wasm_span){start, reader->in.at - start};
}

static inline struct wasm_span wasm_rest(const struct wasm_reader *reader)
{
    return (struct wasm_span){reader->in.at, cursor_left(&reader->in)};
}

void wasm_fail(struct wasm_reader *reader, const uint8_t *at, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));

/* NULL if there is no fault. `file` is where offsets count from. */
must_check struct error *wasm_fault_error(const struct wasm_fault *fault, const uint8_t *file);

struct wasm_span wasm_read_bytes(struct wasm_reader *reader, size_t size);
uint64_t wasm_read_long_integer(struct wasm_reader *reader, unsigned bits, bool is_signed);

static inline uint8_t wasm_read_byte(struct wasm_reader *reader)
{
    if (likely(cursor_left(&reader->in)))
        return *reader->in.at++;
    wasm_read_bytes(reader, 1);
    return 0;
}

/* The next byte, or 0 at the end. */
static inline uint8_t wasm_peek(const struct wasm_reader *reader)
{
    return cursor_left(&reader->in) ? *reader->in.at : 0;
}

/* LEB128 that fits in `bits`. A signed one is checked as such, but not extended. */
static inline uint64_t wasm_read_integer(struct wasm_reader *reader, unsigned bits, bool is_signed)
{
    if (likely(cursor_left(&reader->in) && *reader->in.at < 0x80))
        return *reader->in.at++;
    return wasm_read_long_integer(reader, bits, is_signed);
}

static inline uint32_t wasm_read_u32(struct wasm_reader *reader)
{
    return wasm_read_integer(reader, 32, false);
}

/* The length of a list, which can't be more than the bytes that are left. */
uint32_t wasm_read_count(struct wasm_reader *reader);
/* An index below `count`. `kind` names it in the fault. */
uint32_t wasm_read_index(struct wasm_reader *reader, size_t count, const char *kind);
/* A size, and that many bytes. */
struct wasm_span wasm_read_sized(struct wasm_reader *reader);
/* The same, in UTF-8. */
struct wasm_span wasm_read_name(struct wasm_reader *reader);
/* Fails unless all has been read. */
void wasm_read_end(struct wasm_reader *reader);

void wasm_skip_type_index(struct wasm_reader *reader);
void wasm_skip_heap_type(struct wasm_reader *reader);
void wasm_skip_value_type(struct wasm_reader *reader);
void wasm_skip_reference_type(struct wasm_reader *reader);
void wasm_skip_block_type(struct wasm_reader *reader);

/* Fails if a type was named that is not among the first `count`. */
void wasm_check_type_indices(struct wasm_fault *fault, size_t count);

bool wasm_span_is(struct wasm_span span, const char *text);
bool wasm_span_starts(struct wasm_span span, const char *text);
