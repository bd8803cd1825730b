#include "base/buffer.h"

#include <errno.h>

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
