/* Values as a C programmer would write them. */
#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "source/modules/argument_spec.h"
#include "source/modules/arguments.h"

#define NUMBER_TEXT_SIZE 32

struct sent_value {
    uint64_t word;
    const uint8_t *bytes;
    int count; /* or an enum unfetched */
    bool is_known;
};

/* With the fewest digits that read back as the same number. */
static void add_real(buffer *text, uint64_t word, bool is_float)
{
    float narrow;
    double value;
    memcpy(&narrow, &word, sizeof narrow);
    memcpy(&value, &word, sizeof value);
    value = is_float ? narrow : value;
    char digits[NUMBER_TEXT_SIZE];
    for (int count = is_float ? FLT_DIG : DBL_DIG; count <= DBL_DECIMAL_DIG; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, value);
        if (is_float ? strtof(digits, NULL) == narrow : strtod(digits, NULL) == value)
            break;
    }
    buffer_text(text, digits);
}

/* `may_be_utf8` leaves it to text_append_printable to judge the bytes above ASCII. */
static void add_quoted(buffer *text, const uint8_t *bytes, size_t count, uint8_t quote,
                       bool may_be_utf8)
{
    static const char special[] = "\n\t\r\\", letters[] = "ntr\\";
    auto_vector buffer escaped = {0};
    vector_push(&escaped, quote);
    for (size_t i = 0; i < count; i++) {
        const char *found = bytes[i] ? strchr(special, bytes[i]) : NULL;
        if (found || bytes[i] == quote)
            buffer_format(&escaped, "\\%c", found ? letters[found - special] : quote);
        else if (bytes[i] < ' ' || (bytes[i] > '~' && !may_be_utf8))
            buffer_format(&escaped, "\\x%02x", bytes[i]);
        else
            vector_push(&escaped, bytes[i]);
    }
    vector_push(&escaped, quote);
    vector_push(&escaped, 0);
    text_append_printable(text, (const char *)escaped.items);
}

/* `length` is the whole of a buffer's. */
static void add_pointee(buffer *text, const struct shown_value *value,
                        const struct sent_value *sent, uint64_t length)
{
    if (sent->count < 0) {
        buffer_format(text, "0x%" PRIx64, sent->word);
        buffer_text(text, sent->count == UNFETCHED_BAD ? " [unreadable]" : " [not read]");
        return;
    }
    bool is_string = value->kind == VALUE_STRING;
    size_t count = sent->count;
    bool is_whole = is_string ? count && !sent->bytes[count - 1] : count >= length;
    add_quoted(text, sent->bytes, MIN(count - (is_string && is_whole), value->extent), '"',
               is_string);
    buffer_text(text, is_whole ? "" : "...");
}

static void add_value(buffer *text, const struct shown_value *value, const struct sent_value *sent,
                      uint64_t length)
{
    unsigned spare_bits = 64 - 8 * value->size;
    uint8_t byte = sent->word;
    if (value->kind == VALUE_SIGNED)
        buffer_format(text, "%" PRId64, (int64_t)(sent->word << spare_bits) >> spare_bits);
    else if (value->kind == VALUE_UNSIGNED)
        buffer_format(text, "%" PRIu64, sent->word);
    else if (value->kind == VALUE_BOOL)
        buffer_text(text, sent->word ? "true" : "false");
    else if (value->kind == VALUE_CHAR)
        add_quoted(text, &byte, 1, '\'', false);
    else if (value->kind == VALUE_REAL)
        add_real(text, sent->word, value->size == sizeof(float));
    else if (value->kind != VALUE_HEX && !sent->word)
        buffer_text(text, "NULL");
    else if (value->fetch.most)
        add_pointee(text, value, sent, length);
    else
        buffer_format(text, "0x%" PRIx64, sent->word);
}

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

bool arguments_render(const value_list *values, struct cursor *bytes, buffer *text)
{
    struct sent_value sent[MOST_ARGUMENTS] = {0};
    for (size_t i = 0; i < values->count; i++)
        sent[i] = read_value(&values->items[i], bytes);
    if (bytes->failed || cursor_left(bytes))
        return false;
    for (size_t i = 0; i < values->count; i++) {
        const struct shown_value *value = &values->items[i];
        buffer_text(text, i ? ", " : "");
        if (value->name) {
            text_append_printable(text, value->name);
            buffer_text(text, "=");
        }
        if (sent[i].is_known)
            add_value(text, value, &sent[i],
                      value->length_from ? sent[value->length_from - 1].word : value->extent);
        else
            buffer_text(text, value->kind == VALUE_OPAQUE    ? "{...}"
                              : value->kind == VALUE_SKIPPED ? "_"
                                                             : "?");
    }
    return true;
}
