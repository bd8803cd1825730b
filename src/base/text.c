#include "base/text.h"

#include <stdbool.h>
#include <stdio.h>

enum {
    INVALID = -1,
    LAST_CODE_POINT = 0x10ffff,
    CHARACTER_MOST_BYTES = 4,
};

struct character {
    int32_t code; /* INVALID for a byte that starts no character */
    size_t size;
};

struct code_range {
    int32_t first, last;
};

/* C0, DEL and C1; then the marks, separators, overrides and isolates of bidirectional text. */
static const struct code_range controls[] = {
    {0x00, 0x1f},     {0x7f, 0x9f},     {0x61c, 0x61c},
    {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
};

/* The main blocks of combining marks, joiners and variation selectors. */
static const struct code_range zero_width[] = {
    {0x300, 0x36f}, {0x1ab0, 0x1aff}, {0x200b, 0x200d}, {0x20d0, 0x20ff}, {0xfe00, 0xfe0f},
};

/* Hangul, CJK, full-width forms and emoji. wcwidth would depend on the user's locale. */
static const struct code_range double_width[] = {
    {0x1100, 0x115f}, {0x2e80, 0xa4cf}, {0xac00, 0xd7a3},   {0xf900, 0xfaff},
    {0xff00, 0xff60}, {0xffe0, 0xffe6}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd},
};

static bool is_within(int32_t code, const struct code_range *ranges, size_t count)
{
    for (size_t i = 0; i < count && ranges[i].first <= code; i++)
        if (code <= ranges[i].last)
            return true;
    return false;
}

static bool is_control(int32_t code)
{
    return is_within(code, controls, COUNT_OF(controls));
}

static struct character decode(const char *text)
{
    static const int32_t least_of_size[] = {0, 0, 0x80, 0x800, 0x10000};
    const struct character invalid = {INVALID, 1};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return (struct character){bytes[0], 1};
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return invalid;
    size_t size = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    int32_t code = bytes[0] & (0x7f >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return invalid;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < least_of_size[size] || code > LAST_CODE_POINT || is_surrogate)
        return invalid;
    return (struct character){code, size};
}

char *text_hex(const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *hex = allocate(size + 1, 2);
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        hex[2 * i] = digits[byte >> 4];
        hex[2 * i + 1] = digits[byte & 0xf];
    }
    return hex;
}

bool text_is_utf8(const void *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        char padded[CHARACTER_MOST_BYTES] = "";
        memcpy(padded, (const char *)bytes + at, MIN(size - at, sizeof padded));
        struct character next = decode(padded);
        if (next.code == INVALID)
            return false;
        at += next.size;
    }
    return true;
}

bool text_is_plain(const char *text)
{
    for (struct character next; *text; text += next.size) {
        next = decode(text);
        if (next.code == INVALID || (is_control(next.code) && !strchr("\t\n\r", *text)))
            return false;
    }
    return true;
}

static void append_escape(buffer *out, char letter, int digits, unsigned value)
{
    char escape[sizeof "\\u00000000"];
    buffer_bytes(out, escape, snprintf(escape, sizeof escape, "\\%c%0*x", letter, digits, value));
}

void text_append_printable(buffer *out, const char *text)
{
    const char *plain = text;
    while (*text) {
        struct character character = decode(text);
        if (character.code == INVALID || is_control(character.code)) {
            buffer_bytes(out, plain, text - plain);
            plain = text + character.size;
            if (character.size == 1)
                append_escape(out, 'x', 2, (uint8_t)*text);
            else
                append_escape(out, 'u', 4, character.code);
        }
        text += character.size;
    }
    buffer_bytes(out, plain, text - plain);
}

char *text_printable(const char *text)
{
    buffer out = {0};
    text_append_printable(&out, text);
    return buffer_finish(&out);
}

void text_append_json(buffer *out, const char *text)
{
    enum {
        REPLACEMENT_CHARACTER = 0xfffd
    };
    vector_push(out, '"');
    while (*text) {
        struct character character = decode(text);
        if (character.code == '"' || character.code == '\\')
            vector_push(out, '\\');
        if (character.code == INVALID)
            append_escape(out, 'u', 4, REPLACEMENT_CHARACTER);
        else if (is_control(character.code))
            append_escape(out, 'u', 4, character.code);
        else
            buffer_bytes(out, text, character.size);
        text += character.size;
    }
    vector_push(out, '"');
}

void text_append_csv(buffer *out, const char *text)
{
    auto_free char *printable = text_printable(text);
    char first = printable[strspn(printable, " ")];
    /* Some spreadsheets split at semicolons. */
    bool quoted = strpbrk(printable, "\",;") != NULL;
    if (quoted)
        vector_push(out, '"');
    if (first && strchr("=+-@", first))
        vector_push(out, '\'');
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            vector_push(out, '"');
        vector_push(out, *at);
    }
    if (quoted)
        vector_push(out, '"');
}

static size_t width_of(int32_t code)
{
    if (is_within(code, zero_width, COUNT_OF(zero_width)))
        return 0;
    return is_within(code, double_width, COUNT_OF(double_width)) ? 2 : 1;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text) {
        struct character character = decode(text);
        width += width_of(character.code);
        text += character.size;
    }
    return width;
}

size_t text_fitting_bytes(const char *text, size_t width)
{
    size_t size = 0;
    while (text[size]) {
        struct character character = decode(text + size);
        if (width_of(character.code) > width)
            break;
        width -= width_of(character.code);
        size += character.size;
    }
    return size;
}
