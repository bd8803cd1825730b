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
