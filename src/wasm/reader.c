#include "wasm/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "wasm/format.h"

/* A type's index is signed, which tells it from the codes of types, and holds any u32. */
#define TYPE_INDEX_BITS 33
#define SIGN_BIT 0x40

void wasm_fail(struct wasm_reader *reader, const uint8_t *at, const char *format, ...)
{
    cursor_fail(&reader->in);
    if (reader->fault->at)
        return;
    reader->fault->at = at;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->fault->cause, sizeof reader->fault->cause, format, arguments);
    va_end(arguments);
}

struct error *wasm_fault_error(const struct wasm_fault *fault, const uint8_t *file)
{
    if (!fault->at)
        return NULL;
    return error_hint(
        error_new("at offset 0x%tx: %s", fault->at - file, fault->cause),
        "it is damaged, or needs more than WebAssembly 3.0; check it with a validator");
}

struct wasm_span wasm_read_bytes(struct wasm_reader *reader, size_t size)
{
    const uint8_t *start = reader->in.at;
    size_t left = cursor_left(&reader->in);
    if (size > left) {
        wasm_fail(reader, start, "it ends early: %zu more bytes were expected", size - left);
        return (struct wasm_span){start, 0};
    }
    cursor_bytes(&reader->in, size);
    return (struct wasm_span){start, size};
}

uint64_t wasm_read_long_integer(struct wasm_reader *reader, unsigned bits, bool is_signed)
{
    const uint8_t *start = reader->in.at;
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = wasm_read_byte(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (shift + 7 >= bits) {
            /* The spare bits of the last possible byte are zeroes, or repeat the sign. */
            unsigned used = bits - shift - is_signed, spare = byte >> used;
            if (!spare || (is_signed && spare == 0x7fU >> used))
                return value;
            wasm_fail(reader, start, "a number doesn't fit in %u bits", bits);
            return 0;
        }
        if (byte < 0x80)
            return value;
    }
}

uint32_t wasm_read_count(struct wasm_reader *reader)
{
    const uint8_t *start = reader->in.at;
    uint32_t count = wasm_read_u32(reader);
    if (count <= cursor_left(&reader->in))
        return count;
    wasm_fail(reader, start, "a list of %u items can't fit in the %zu bytes that are left", count,
              cursor_left(&reader->in));
    return 0;
}

uint32_t wasm_read_index(struct wasm_reader *reader, size_t count, const char *kind)
{
    const uint8_t *start = reader->in.at;
    uint32_t index = wasm_read_u32(reader);
    if (index < count)
        return index;
    wasm_fail(reader, start, "there is no %s %u", kind, index);
    return 0;
}

struct wasm_span wasm_read_sized(struct wasm_reader *reader)
{
    return wasm_read_bytes(reader, wasm_read_u32(reader));
}

struct wasm_span wasm_read_name(struct wasm_reader *reader)
{
    struct wasm_span name = wasm_read_sized(reader);
    if (!text_is_utf8(name.bytes, name.size))
        wasm_fail(reader, name.bytes, "a name is not UTF-8");
    return name;
}

void wasm_read_end(struct wasm_reader *reader)
{
    if (cursor_left(&reader->in))
        wasm_fail(reader, reader->in.at, "%zu bytes are left over", cursor_left(&reader->in));
}

static bool is_abstract_heap_type(uint8_t code)
{
    return code >= TYPE_FIRST_HEAP && code <= TYPE_LAST_HEAP;
}

static bool is_type_code(uint8_t byte)
{
    return byte < 0x80 && (byte & SIGN_BIT);
}

static void note_type(struct wasm_reader *reader, unsigned bits, bool is_signed)
{
    const uint8_t *start = reader->in.at;
    uint64_t index = wasm_read_integer(reader, bits, is_signed);
    if (index >= reader->fault->highest_type) {
        reader->fault->highest_type_at = start;
        reader->fault->highest_type = index;
    }
}

void wasm_check_type_indices(struct wasm_fault *fault, size_t count)
{
    if (fault->highest_type_at && fault->highest_type >= count)
        wasm_fail(&(struct wasm_reader){.fault = fault}, fault->highest_type_at,
                  "there is no type %" PRIu64, fault->highest_type);
}

void wasm_skip_type_index(struct wasm_reader *reader)
{
    note_type(reader, 32, false);
}

void wasm_skip_heap_type(struct wasm_reader *reader)
{
    uint8_t code = wasm_peek(reader);
    if (!is_type_code(code))
        note_type(reader, TYPE_INDEX_BITS, true);
    else if (is_abstract_heap_type(code))
        wasm_read_byte(reader);
    else
        wasm_fail(reader, reader->in.at, "unknown heap type 0x%02x", code);
}

void wasm_skip_value_type(struct wasm_reader *reader)
{
    const uint8_t *start = reader->in.at;
    uint8_t code = wasm_read_byte(reader);
    if (code == TYPE_REF || code == TYPE_NULLABLE_REF)
        wasm_skip_heap_type(reader);
    else if ((code < TYPE_V128 || code > TYPE_I32) && !is_abstract_heap_type(code))
        wasm_fail(reader, start, "unknown value type 0x%02x", code);
}

void wasm_skip_reference_type(struct wasm_reader *reader)
{
    if (wasm_peek(reader) >= TYPE_V128)
        wasm_fail(reader, reader->in.at, "type 0x%02x is not a reference", wasm_peek(reader));
    wasm_skip_value_type(reader);
}

void wasm_skip_block_type(struct wasm_reader *reader)
{
    uint8_t code = wasm_peek(reader);
    if (!is_type_code(code))
        note_type(reader, TYPE_INDEX_BITS, true);
    else if (code == TYPE_NONE)
        wasm_read_byte(reader);
    else
        wasm_skip_value_type(reader);
}

bool wasm_span_starts(struct wasm_span span, const char *text)
{
    size_t size = strlen(text);
    return span.bytes && span.size >= size && memcmp(span.bytes, text, size) == 0;
}

bool wasm_span_is(struct wasm_span span, const char *text)
{
    return span.size == strlen(text) && wasm_span_starts(span, text);
}
