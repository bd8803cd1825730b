#include "export/sink.h"

/* Few system calls, and still within the L2 cache. */
enum {
    WRITE_BYTES = 256 << 10
};

static void write_pending(struct sink *sink)
{
    if (!sink->failure)
        sink->failure = write_all(sink->fd, sink->pending.items, sink->pending.count);
    sink->written += sink->pending.count;
    sink->pending.count = 0;
}

bool sink_drain(struct sink *sink)
{
    if (sink->pending.count >= WRITE_BYTES)
        write_pending(sink);
    return !sink->failure;
}

struct error *sink_close(struct sink *sink)
{
    write_pending(sink);
    vector_free(&sink->pending);
    return take(sink->failure);
}

void append_decimal(buffer *out, uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    char *first = digits + sizeof digits;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    vector_append(out, first, digits + sizeof digits - first);
}
