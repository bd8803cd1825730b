#include "analysis/value_text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analysis/wording.h"
#include "base/text.h"

/* JavaScript rounds greater numbers. */
#define LARGEST_EXACT_NUMBER (INT64_C(1) << 53)

/* With the fewest digits that read back as the same number. */
static void add_real(buffer *text, const struct typed_value *value)
{
    double real = typed_value_real(value);
    char digits[REAL_TEXT_SIZE];
    real_as_text(real, digits);
    for (int count = FLT_DIG; value->type == AS_FLOAT && count <= FLT_DECIMAL_DIG; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, real);
        if (strtof(digits, NULL) == real)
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
    text_append_printable(text, buffer_finish(&escaped));
}

static void add_value(buffer *text, const struct typed_value *value)
{
    static const char *const words[] = {[AS_UNKNOWN] = "?",
                                        [AS_AGGREGATE] = "{...}",
                                        [AS_SKIPPED] = "_",
                                        [AS_MORE] = "...",
                                        [AS_TAIL_CALL] = "? [tail call]"};
    enum typed_as type = value->type;
    if (type < COUNT_OF(words)) {
        buffer_text(text, words[type]);
    } else if (type == AS_SIGNED || type == AS_UNSIGNED) {
        buffer_format(text, type == AS_SIGNED ? "%" PRId64 : "%" PRIu64, value->word);
    } else if (type == AS_BOOL) {
        buffer_text(text, value->word ? "true" : "false");
    } else if (type == AS_CHAR) {
        add_quoted(text, &(uint8_t){value->word}, 1, '\'', false);
    } else if (type == AS_FLOAT || type == AS_DOUBLE) {
        add_real(text, value);
    } else if (type == AS_STRING || type == AS_BYTES) {
        add_quoted(text, value->bytes, value->size, '"', type == AS_STRING);
        buffer_text(text, value->word ? "..." : "");
    } else if (type == AS_POINTER && !value->word) {
        buffer_text(text, "NULL");
    } else {
        buffer_format(text, "0x%" PRIx64 "%s", value->word,
                      type == AS_UNREADABLE ? " [unreadable]"
                      : type == AS_UNREAD   ? " [not read]"
                                            : "");
    }
}

char *values_text(const struct payload *payload)
{
    if (payload->number == VALUES_AS_TEXT) {
        auto_free char *text = string_of_bytes(payload->bytes, payload->size);
        return text_printable(text);
    }
    buffer text = {0};
    struct cursor bytes = typed_values_of(payload);
    for (struct typed_value value; typed_value_next(&bytes, &value);) {
        buffer_text(&text, text.count ? ", " : "");
        text_append_printable(&text, value.name);
        buffer_text(&text, *value.name ? "=" : "");
        add_value(&text, &value);
    }
    return buffer_finish(&text);
}

char *value_as_string(const struct typed_value *value)
{
    if (value->type == AS_STRING)
        return string_of_bytes(value->bytes, value->size);
    if (value->type == AS_CHAR)
        return string_format("%c", (char)value->word);
    if (value->type != AS_BYTES)
        return string_format("0x%" PRIx64, value->word);
    return text_hex(value->bytes, value->size);
}

char *value_key(const struct typed_value *value, size_t place)
{
    return *value->name ? string_copy(value->name) : string_format("%zu", place);
}

static bool is_json_number(const struct typed_value *value)
{
    if (value->type == AS_SIGNED)
        return value->word + LARGEST_EXACT_NUMBER <= 2 * LARGEST_EXACT_NUMBER;
    if (value->type == AS_FLOAT || value->type == AS_DOUBLE)
        return isfinite(typed_value_real(value));
    return value->type == AS_UNSIGNED && value->word <= LARGEST_EXACT_NUMBER;
}

static void add_json(buffer *out, const struct typed_value *value)
{
    enum typed_as type = value->type;
    if (type < AS_SIGNED || type == AS_UNREADABLE || type == AS_UNREAD) {
        buffer_text(out, "null");
    } else if (type == AS_BOOL || is_json_number(value)) {
        add_value(out, value);
    } else if (type == AS_SIGNED || type == AS_UNSIGNED || type == AS_FLOAT || type == AS_DOUBLE) {
        vector_push(out, '"');
        add_value(out, value);
        vector_push(out, '"');
    } else {
        auto_free char *text = value_as_string(value);
        text_append_json(out, text);
    }
}

void values_append_json(buffer *out, const struct payload *payload)
{
    struct cursor bytes = typed_values_of(payload);
    struct typed_value value;
    if (payload->type == PAYLOAD_RESULT && typed_value_next(&bytes, &value))
        add_json(out, &value);
    if (payload->type == PAYLOAD_RESULT || payload->number != VALUES_TYPED)
        return;
    vector_push(out, '{');
    for (size_t place = 0; typed_value_next(&bytes, &value) && value.type != AS_MORE; place++) {
        auto_free char *key = value_key(&value, place);
        buffer_text(out, place ? "," : "");
        text_append_json(out, key);
        vector_push(out, ':');
        add_json(out, &value);
    }
    vector_push(out, '}');
}
