#include "trace/inlined.h"

void inlined_add_place(buffer *bytes, uint64_t offset, const uint32_t *functions, size_t count)
{
    buffer_varint(bytes, offset);
    buffer_varint(bytes, count);
    for (size_t i = 0; i < count; i++)
        buffer_varint(bytes, functions[i]);
}

/* A function's code lies within 2 GiB of its address. */
static uint64_t key_of(uint32_t function, uint64_t offset)
{
    return (uint64_t)(function & INT32_MAX) << 32 | (uint32_t)offset;
}

void inlined_places_read(inlined_places *places, uint32_t function, struct cursor bytes)
{
    while (cursor_left(&bytes)) {
        uint64_t offset = cursor_varint(&bytes), count = cursor_varint(&bytes);
        struct cursor list = bytes;
        for (; count && !bytes.failed; count--)
            cursor_varint(&bytes);
        if (bytes.failed)
            return;
        list.end = bytes.at;
        *keyed_item(places, key_of(function, offset), list) = list;
    }
}

void inlined_places_expand(const inlined_places *places, sample_stack *frames)
{
    size_t count = places->count ? frames->count : 0;
    for (size_t i = 0; i < count; i++) {
        struct sample_frame frame = frames->items[i];
        vector_push(frames, frame);
        const struct cursor *found =
            keyed_find(places, key_of(frame.function, frame.offset - (i + 1 < count)));
        struct cursor list = found ? *found : cursor_over(NULL, 0);
        while (cursor_left(&list) && frames->count - count + (count - i) <= SAMPLE_MOST_FRAMES) {
            uint64_t function = cursor_varint(&list);
            vector_push(frames,
                        (struct sample_frame){MIN(function, UINT32_MAX), frame.offset, true});
        }
    }
    vector_drop_first(frames, count);
}
