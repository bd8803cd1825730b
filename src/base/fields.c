#include "base/fields.h"

void fields_write(buffer *out, const struct field *fields, const void *item)
{
    for (const struct field *field = fields; field->size; field++) {
        const void *member = (const char *)item + field->offset;
        if (field->is_text) {
            const char *text = *(const char *const *)member ?: "";
            buffer_bytes(out, text, strnlen(text, FIELD_MOST_TEXT_BYTES));
            vector_push(out, 0);
        } else {
            uint64_t number = 0;
            memcpy(&number, member, field->size);
            buffer_varint(out, number);
        }
    }
}

bool fields_read(struct cursor *in, const struct field *fields, void *item)
{
    for (const struct field *field = fields; field->size; field++) {
        void *member = (char *)item + field->offset;
        if (field->is_text) {
            *(const char **)member = cursor_string(in);
        } else {
            uint64_t number = cursor_varint(in);
            number = MIN(number, field->size == 1 ? 1 : UINT64_MAX >> (64 - 8 * field->size));
            memcpy(member, &number, field->size);
        }
    }
    return !in->failed;
}
