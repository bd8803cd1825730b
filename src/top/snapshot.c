#include "top/snapshot.h"

snapshot_text draft_add_text(struct draft *draft, const char *text)
{
    if (!text || !*text)
        return 0;
    snapshot_text place = draft->text.count + 1;
    buffer_string(&draft->text, text);
    return place;
}

void draft_finish(struct draft *draft, struct snapshot *head, buffer *out)
{
    size_t row_bytes = draft->rows.count * sizeof *draft->rows.items;
    head->row_count = draft->rows.count;
    head->size = sizeof *head + row_bytes + draft->text.count;
    buffer_bytes(out, head, sizeof *head);
    buffer_bytes(out, draft->rows.items, row_bytes);
    buffer_bytes(out, draft->text.items, draft->text.count);
    vector_free(&draft->rows);
    vector_free(&draft->text);
}

struct snapshot *snapshot_take(buffer *received)
{
    uint64_t size;
    if (received->count < sizeof size)
        return NULL;
    memcpy(&size, received->items, sizeof size);
    if (received->count < size)
        return NULL;
    struct snapshot *snapshot = memcpy(allocate(1, size), received->items, size);
    vector_drop_first(received, size);
    return snapshot;
}
