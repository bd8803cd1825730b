#include "trace/payload.h"

#include "base/text.h"

#define VARINT_BITS 7

static size_t varint_size(uint64_t value)
{
    return (63 - __builtin_clzll(value | 1)) / VARINT_BITS + 1;
}

void payload_write(buffer *operands, const struct payload *payload)
{
    buffer_varint(operands, payload->type);
    buffer_varint(operands, varint_size(payload->number) + payload->size);
    buffer_varint(operands, payload->number);
    buffer_bytes(operands, payload->bytes, payload->size);
}

bool payload_read(struct cursor *operands, struct payload *payload)
{
    uint64_t type = cursor_varint(operands);
    struct cursor body = cursor_sized(operands);
    payload->type = MIN(type, UINT32_MAX);
    payload->number = cursor_varint(&body);
    payload->size = cursor_left(&body);
    payload->bytes = cursor_bytes(&body, payload->size);
    return !operands->failed && !body.failed;
}

struct payload *payload_copy(const struct payload *payload)
{
    struct payload *copy = allocate(1, sizeof *payload + payload->size);
    *copy = *payload;
    copy->bytes = payload->size ? memcpy(copy + 1, payload->bytes, payload->size) : NULL;
    return copy;
}

char *payload_text(const struct payload *payload)
{
    auto_free char *text = string_of_bytes(payload->bytes, payload->size);
    return strlen(text) + 1 >= payload->size && text_is_plain(text) ? take(text) : NULL;
}
