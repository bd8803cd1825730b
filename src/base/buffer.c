#include "base/buffer.h"

#include <errno.h>
#include <stdio.h>

/* Longer text is formatted twice. */
#define USUAL_TEXT_BYTES 128

void buffer_bytes(buffer *out, const void *bytes, size_t size)
{
    vector_append(out, bytes, size);
}

void buffer_unsigned(buffer *out, uint64_t value, size_t size)
{
    vector_reserve(out, out->count + sizeof value);
    memcpy(out->items + out->count, &value, sizeof value);
    out->count += size;
}

void buffer_varint(buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        vector_push(out, value | 0x80);
    vector_push(out, value);
}

void buffer_sized(buffer *out, const void *bytes, size_t size)
{
    buffer_varint(out, size);
    buffer_bytes(out, bytes, size);
}

void buffer_decimal(buffer *out, uint64_t number)
{
    enum {
        MOST_DIGITS = sizeof "18446744073709551615" - 1
    };
    /* A copy of a fixed size is a few instructions, where one of the true size is a call. */
    char digits[2 * MOST_DIGITS];
    char *first = digits + MOST_DIGITS;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    vector_reserve(out, out->count + MOST_DIGITS);
    memcpy(out->items + out->count, first, MOST_DIGITS);
    out->count += digits + MOST_DIGITS - first;
}

void buffer_text(buffer *out, const char *text)
{
    buffer_bytes(out, text, strlen(text));
}

void buffer_format(buffer *out, const char *format, ...)
{
    for (size_t room = USUAL_TEXT_BYTES;;) {
        vector_reserve(out, out->count + room);
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)out->items + out->count, room, format, arguments);
        va_end(arguments);
        if (length < 0 || (size_t)length < room) {
            out->count += MAX(length, 0);
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_string(buffer *out, const char *text)
{
    text = text ? text : "";
    buffer_bytes(out, text, strlen(text) + 1);
}

char *buffer_finish(buffer *text)
{
    vector_push(text, 0);
    return (char *)text->items;
}

struct error *write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return error_from_errno("write failed");
        done += MAX(written, 0);
    }
    return NULL;
}
