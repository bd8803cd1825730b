/* Gives what a probe has sent its types. */
#include "source/modules/argument_spec.h"
#include "source/modules/arguments.h"
#include "trace/values.h"

struct sent_value {
    uint64_t word;
    const uint8_t *bytes;
    int count; /* or an enum unfetched */
    bool is_known;
};

static struct sent_value read_value(const struct shown_value *value, struct cursor *bytes)
{
    struct sent_value sent = {0};
    if (value->fetch.place == PLACE_NONE)
        return sent;
    sent.is_known = !cursor_unsigned(bytes, 1);
    sent.word = cursor_unsigned(bytes, sizeof sent.word) & UINT64_MAX >> (64 - 8 * value->size);
    if (value->fetch.most)
        sent.count = (int)cursor_signed(bytes, sizeof(int16_t));
    sent.bytes = cursor_bytes(bytes, MAX(sent.count, 0));
    return sent;
}

/* `length` is the whole of a buffer's. */
static struct typed_value type_pointee(const struct shown_value *value,
                                       const struct sent_value *sent, uint64_t length)
{
    if (sent->count < 0)
        return (struct typed_value){sent->count == UNFETCHED_BAD ? AS_UNREADABLE : AS_UNREAD,
                                    .word = sent->word};
    bool is_string = value->kind == VALUE_STRING;
    size_t count = sent->count;
    bool is_whole = is_string ? count && !sent->bytes[count - 1] : count >= length;
    return (struct typed_value){is_string ? AS_STRING : AS_BYTES, .word = !is_whole,
                                .bytes = sent->bytes,
                                .size = MIN(count - (is_string && is_whole), value->extent)};
}

static struct typed_value type_value(const struct shown_value *value, const struct sent_value *sent,
                                     uint64_t length)
{
    static const enum typed_as plain[] = {[VALUE_UNSIGNED] = AS_UNSIGNED,
                                          [VALUE_HEX] = AS_HEX,
                                          [VALUE_BOOL] = AS_BOOL,
                                          [VALUE_CHAR] = AS_CHAR};
    if (!sent->is_known)
        return (struct typed_value){.type = value->kind == VALUE_OPAQUE    ? AS_AGGREGATE
                                            : value->kind == VALUE_SKIPPED ? AS_SKIPPED
                                                                           : AS_UNKNOWN};
    unsigned spare_bits = 64 - 8 * value->size;
    if (value->kind == VALUE_SIGNED)
        return (struct typed_value){AS_SIGNED,
                                    .word = (int64_t)(sent->word << spare_bits) >> spare_bits};
    if (value->kind == VALUE_REAL)
        return (struct typed_value){value->size == sizeof(float) ? AS_FLOAT : AS_DOUBLE,
                                    .word = sent->word};
    if (value->kind < COUNT_OF(plain) && plain[value->kind])
        return (struct typed_value){plain[value->kind], .word = sent->word};
    return sent->word && value->fetch.most ? type_pointee(value, sent, length)
                                           : (struct typed_value){AS_POINTER, .word = sent->word};
}

bool arguments_type(const value_list *values, struct cursor *bytes, buffer *typed)
{
    struct sent_value sent[MOST_ARGUMENTS] = {0};
    for (size_t i = 0; i < values->count; i++)
        sent[i] = read_value(&values->items[i], bytes);
    if (bytes->failed || cursor_left(bytes))
        return false;
    for (size_t i = 0; i < values->count; i++) {
        const struct shown_value *value = &values->items[i];
        struct typed_value one =
            type_value(value, &sent[i],
                       value->length_from ? sent[value->length_from - 1].word : value->extent);
        one.name = value->name;
        typed_value_write(typed, &one);
    }
    return true;
}

bool arguments_type_call(const struct shown_call *call, enum moment moment, struct cursor *sent,
                         buffer *typed)
{
    if (moment == MOMENT_TAIL_CALL)
        typed_value_write(typed, &(struct typed_value){.type = AS_TAIL_CALL});
    else if (!arguments_type(moment == MOMENT_ENTRY ? &call->arguments : &call->result, sent,
                             typed))
        return false;
    if (moment == MOMENT_ENTRY && call->has_more)
        typed_value_write(typed, &(struct typed_value){.type = AS_MORE});
    return true;
}
