#include "top/stream.h"

#include <inttypes.h>

static void take_descriptions(struct stream *stream, struct cursor payload)
{
    struct descriptions *described = &stream->trace.described;
    auto_vector buffer entries = {0};
    if (column_read(stream->cursor.unpacker, &payload, RECORD_MOST_BYTES, &entries))
        descriptions_read(described, &entries);
    /* The first tells the process. A server may start any number more. */
    described->skips_threads = described->threads.count > 0;
    stream->now = MAX(stream->now, described->clock.ticks);
    uint64_t *newest = &stream->clocks[COUNT_OF(stream->clocks) - 1];
    if (*newest != described->clock.ticks)
        memmove(stream->clocks, stream->clocks + 1, sizeof stream->clocks - sizeof *newest);
    *newest = described->clock.ticks;
}

static void tally_what_is_due(struct stream *stream)
{
    struct cost cost = cost_of_trace(&stream->trace, false);
    tally_events(&stream->tally, &stream->cursor, &cost);
}

static void take_record(struct stream *stream, enum record_type type, struct cursor payload)
{
    if (type == RECORD_DESCRIPTIONS) {
        take_descriptions(stream, payload);
        event_cursor_settle(&stream->cursor, stream->clocks[0]);
    } else if (type != RECORD_BLOCK) {
        event_cursor_feed(&stream->cursor, type, payload);
    } else if (block_decode(stream->cursor.unpacker, payload, &stream->block)) {
        event_cursor_feed_block(&stream->cursor, &stream->block.events);
        stream->now = MAX(stream->now, stream->block.events.last_tick);
    }
    stream->has_news |= type == RECORD_BLOCK || type == RECORD_COUNTS;
    tally_what_is_due(stream);
}

void stream_catch_up(struct stream *stream)
{
    buffer *unread = &stream->unread;
    size_t at = stream->is_past_header ? 0 : TRACE_HEADER_SIZE;
    if (unread->count <= at)
        return;
    if (!stream->is_past_header)
        event_cursor_start(&stream->cursor, &stream->trace, WHOLE_TRACE);
    stream->is_past_header = stream->cursor.awaits_more = true;
    struct record_header header;
    while (unread->count - at >= RECORD_HEADER_SIZE &&
           record_parse_header(unread->items + at, &header) &&
           unread->count - at - RECORD_HEADER_SIZE >= header.size) {
        take_record(stream, header.type,
                    cursor_over(unread->items + at + RECORD_HEADER_SIZE, header.size));
        at += RECORD_HEADER_SIZE + header.size;
    }
    vector_drop_first(unread, at);
}

uint64_t stream_elapsed_ns(const struct stream *stream)
{
    struct cost cost = cost_of_trace(&stream->trace, false);
    return stream->trace.described.clock.tick_fs ? cost_ticks_ns(&cost, stream->now) : 0;
}

static snapshot_text add_joined(struct draft *draft, const char *const *words, size_t count,
                                char separator)
{
    auto_vector buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_text(&text, words[i]);
        vector_push(&text, i + 1 < count ? separator : 0);
    }
    return draft_add_text(draft, (char *)text.items);
}

static void add_rows(const struct stream *stream, struct draft *draft)
{
    for (uint32_t id = 0; id < stream->tally.functions.count; id++) {
        const struct trace_function *function = &stream->trace.described.functions.items[id];
        const char *module = trace_module_name(&stream->trace, id);
        auto_free char *made_up =
            *function->name ? NULL : string_format("%s+0x%" PRIx64, module, function->address);
        struct snapshot_row row = stream->tally.functions.items[id].row;
        row.is_uncounted = function->flags & FUNCTION_UNCOUNTED;
        if (!row.has_run && !row.self_ns && !row.off_cpu_ns)
            continue;
        row.name = draft_add_text(draft, made_up ? made_up : function->name);
        row.module = draft_add_text(draft, module);
        vector_push(&draft->rows, row);
    }
}

void stream_describe(struct stream *stream, bool ends_interval, struct snapshot *head,
                     struct draft *draft)
{
    const struct descriptions *described = &stream->trace.described;
    head->elapsed_ns = stream_elapsed_ns(stream);
    head->lost_events = stream->tally.lost_events;
    head->pid = described->threads.count ? (int)described->threads.items[0].pid : 0;
    head->command = add_joined(draft, described->command.items, described->command.count, ' ');
    auto_vector VECTOR(const char *) notes = {0};
    vector_each (note, &described->notes)
        vector_push(&notes, note->text);
    head->notes = add_joined(draft, notes.items, notes.count, '\n');
    vector_each (attachment, &described->attachments)
        stream->tally.knows_switches |= attachment->type == ATTACHMENT_SWITCHES;
    head->knows_switches = stream->tally.knows_switches || stream->tally.has_sampler;
    if (!ends_interval)
        return;
    struct cost cost = cost_of_trace(&stream->trace, false);
    head->span_ns = cost_ticks_ns(&cost, stream->now - stream->interval_start);
    /* Calls may come after the clock that ended their interval, which may have been the last. */
    if (!head->span_ns && stream->has_news)
        head->span_ns = stream->last_span_ns;
    stream->last_span_ns = head->span_ns ?: stream->last_span_ns;
    stream->has_news = false;
    stream->interval_start = stream->now;
    tally_close_interval(&stream->tally, stream->now, stream->clocks[0], &cost, described);
    add_rows(stream, draft);
}

void stream_free(struct stream *stream)
{
    vector_free(&stream->unread);
    event_cursor_free(&stream->cursor);
    decoded_block_free(&stream->block);
    descriptions_free(&stream->trace.described);
    tally_free(&stream->tally);
}
