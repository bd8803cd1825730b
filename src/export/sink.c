#include "export/sink.h"

void sink_flush(struct sink *sink)
{
    if (!sink->failure)
        sink->failure = write_all(sink->fd, sink->pending.items, sink->pending.count);
    sink->written += sink->pending.count;
    sink->pending.count = 0;
}

struct error *sink_close(struct sink *sink, struct error *earlier, uint64_t *written)
{
    sink_flush(sink);
    vector_free(&sink->pending);
    *written = sink->written;
    auto_error struct error *failure = take(sink->failure);
    return earlier ? earlier : take(failure);
}

void append_decimal(buffer *out, uint64_t number)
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
