#include "export/protobuf.h"

#include "base/text.h"

/* One byte was left for the size, and it needs more. */
void proto_end_long(buffer *out, size_t start)
{
    size_t size = out->count - start;
    auto_vector buffer prefix = {0};
    proto_bare(&prefix, size);
    vector_resize(out, out->count + prefix.count - 1);
    memmove(out->items + start - 1 + prefix.count, out->items + start, size);
    memcpy(out->items + start - 1, prefix.items, prefix.count);
}

void proto_fixed(buffer *out, unsigned field, uint64_t bits)
{
    proto_bare(out, field << WIRE_TYPE_BITS | WIRE_FIXED);
    buffer_unsigned(out, bits, sizeof bits);
}

void proto_text(buffer *out, unsigned field, const char *text)
{
    auto_message start = proto_begin(out, field);
    if (text_is_plain(text))
        buffer_text(out, text);
    else
        text_append_printable(out, text);
}
