#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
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
