#include "trace/values.h"

void typed_value_write(buffer *out, const struct typed_value *value)
{
    buffer_varint(out, value->type);
    buffer_string(out, value->name);
    buffer_varint(out, value->type == AS_SIGNED ? zigzag(value->word) : value->word);
    buffer_sized(out, value->bytes, value->size);
}

bool typed_value_next(struct cursor *bytes, struct typed_value *value)
{
    if (!cursor_left(bytes))
        return false;
    uint64_t type = cursor_varint(bytes);
    value->type = type <= AS_BYTES ? type : AS_UNKNOWN;
    value->name = cursor_string(bytes);
    value->word = type == AS_SIGNED ? unzigzag(cursor_varint(bytes)) : cursor_varint(bytes);
    value->size = cursor_varint(bytes);
    value->bytes = cursor_bytes(bytes, value->size);
    return !bytes->failed;
}

struct cursor typed_values_of(const struct payload *payload)
{
    return cursor_over(payload->bytes, payload->number == VALUES_TYPED ? payload->size : 0);
}

double typed_value_real(const struct typed_value *value)
{
    float narrow;
    double wide;
    memcpy(&narrow, &value->word, sizeof narrow);
    memcpy(&wide, &value->word, sizeof wide);
    return value->type == AS_FLOAT ? narrow : wide;
}
