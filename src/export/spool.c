#include "export/spool.h"

#include <errno.h>
#include <fcntl.h>

enum {
    MOST_HELD_BYTES = 32 << 20
};

struct piece {
    uint64_t offset, size;
};

struct spooled_part {
    VECTOR(struct piece) pieces; /* in the file */
    buffer held;                 /* what follows them */
};

/* /tmp is often memory. */
static const char *temporary_folder(void)
{
    const char *chosen = getenv("TMPDIR");
    if (chosen && *chosen)
        return chosen;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static void fail(struct spool *spool, struct error *cause)
{
    auto_error struct error *error = cause;
    if (!spool->sink->failure)
        spool->sink->failure =
            error_hint(error_new("cannot keep the later threads in %s: %s", temporary_folder(),
                                 error->message),
                       "set TMPDIR to a folder with room, or choose one thread with --thread");
}

static bool open_file(struct spool *spool)
{
    auto_free char *path = string_format("%s/fluoro-export-XXXXXX", temporary_folder());
    spool->fd = mkostemp(path, O_CLOEXEC);
    if (spool->fd < 0)
        fail(spool, error_from_errno("cannot make a file"));
    else
        unlink(path);
    return spool->fd >= 0;
}

static void put_away(struct spool *spool, struct spooled_part *part)
{
    if (part->held.count && !spool->sink->failure && (spool->file_bytes || open_file(spool))) {
        struct error *error = write_all(spool->fd, part->held.items, part->held.count);
        if (error)
            fail(spool, error);
        if (part->pieces.count &&
            vector_last(&part->pieces)->offset + vector_last(&part->pieces)->size ==
                spool->file_bytes)
            vector_last(&part->pieces)->size += part->held.count;
        else
            vector_push(&part->pieces, (struct piece){spool->file_bytes, part->held.count});
        spool->file_bytes += part->held.count;
    }
    spool->held_bytes -= part->held.count;
    vector_free(&part->held);
}

buffer *spool_switch(struct spool *spool, size_t part)
{
    if (spool->current)
        spool->held_bytes += spool->out->count - spool->counted;
    if (spool->held_bytes > MOST_HELD_BYTES)
        vector_each (waiting, &spool->parts)
            put_away(spool, waiting);
    vector_resize(&spool->parts, MAX(spool->parts.count, part + 1));
    spool->current = part;
    spool->out = part ? &spool->parts.items[part].held : &spool->sink->pending;
    spool->counted = spool->out->count;
    return spool->out;
}

static void bring_back(struct spool *spool, struct piece piece)
{
    buffer *out = &spool->sink->pending;
    while (piece.size && sink_drain(spool->sink)) {
        size_t wanted = MIN(piece.size, SINK_WRITE_BYTES);
        vector_reserve(out, out->count + wanted);
        ssize_t size = pread(spool->fd, out->items + out->count, wanted, (off_t)piece.offset);
        if (size <= 0) {
            errno = size ? errno : EIO;
            fail(spool, error_from_errno("cannot read"));
            return;
        }
        out->count += size;
        piece = (struct piece){piece.offset + size, piece.size - size};
    }
}

void spool_close(struct spool *spool)
{
    vector_each (part, &spool->parts) {
        vector_each (piece, &part->pieces)
            bring_back(spool, *piece);
        buffer_bytes(&spool->sink->pending, part->held.items, part->held.count);
        sink_drain(spool->sink);
        vector_free(&part->pieces);
        vector_free(&part->held);
    }
    vector_free(&spool->parts);
    if (spool->file_bytes)
        close(spool->fd);
}
