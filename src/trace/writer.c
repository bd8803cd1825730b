#include "trace/writer.h"

#include "trace/descriptions.h"
#include "trace/index.h"

enum {
    /* Enough to compress well, and little to lose when a record is damaged. */
    DESCRIPTIONS_RECORD_BYTES = 64 << 10,
    /* Lists some 600 blocks: a few dozen pieces for a billion calls. */
    INDEX_PIECE_BYTES = 16 << 10,
    /* Under a limit, room is kept for each name that a debug file may give, for notes, and for the
     * records that end a file. */
    LATE_DESCRIPTION_BYTES = 32,
    LATE_NOTES_BYTES = 4 << 10,
    ENDING_BYTES = 512,
};

struct trace_writer {
    int fd;
    uint64_t size; /* of all that was written whole */
    struct error *failure;
    struct block_packer packer;
    buffer record, descriptions, index_entries;
    uint64_t last_index_piece, calls;
    uint64_t counted_calls, unflushed_calls; /* that have no events */
    uint64_t written[RECORD_TYPES];
    uint64_t most_bytes; /* or 0 */
    bool is_full, lacks_descriptions;
    uint32_t functions, threads;
    struct trace_appendix *appendix; /* or NULL */
    bool has_started_appendix;
};

/* Takes back what a failed write left of a record. A pipe keeps it, and readers take it as cut. */
static void drop_partial_write(struct trace_writer *writer)
{
    if (ftruncate(writer->fd, (off_t)writer->size) == 0)
        lseek(writer->fd, (off_t)writer->size, SEEK_SET);
}

static void append(struct trace_writer *writer, const buffer *bytes)
{
    if (writer->failure)
        return;
    writer->failure = write_all(writer->fd, bytes->items, bytes->count);
    if (writer->failure)
        drop_partial_write(writer);
    else
        writer->size += bytes->count;
}

static void append_record(struct trace_writer *writer, enum record_type type)
{
    record_seal(writer->record.items, writer->record.count, type);
    append(writer, &writer->record);
}

static void append_index_piece(struct trace_writer *writer)
{
    record_begin(&writer->record);
    buffer_varint(&writer->record, writer->last_index_piece);
    buffer_bytes(&writer->record, writer->index_entries.items, writer->index_entries.count);
    writer->index_entries.count = 0;
    writer->last_index_piece = writer->size;
    append_record(writer, RECORD_INDEX);
}

static void append_indexed_record(struct trace_writer *writer, enum record_type type,
                                  const struct block_summary *summary)
{
    index_write_entry(&writer->index_entries, type, writer->record.count - RECORD_HEADER_SIZE,
                      summary);
    append_record(writer, type);
    if (writer->index_entries.count >= INDEX_PIECE_BYTES)
        append_index_piece(writer);
}

static bool has_room(const struct trace_writer *writer, uint64_t bytes)
{
    return !writer->most_bytes ||
           writer->size + bytes + writer->index_entries.count + ENDING_BYTES <= writer->most_bytes;
}

void trace_writer_flush(struct trace_writer *writer)
{
    if (writer->descriptions.count && !writer->failure) {
        record_begin(&writer->record);
        column_write(&writer->packer.columns, &writer->record, writer->descriptions.items,
                     writer->descriptions.count, PACK_BOUNDED);
        /* Numbers have no gaps, so after one record that doesn't fit, no other may follow. */
        writer->lacks_descriptions |= !has_room(writer, writer->record.count);
        writer->is_full |= writer->lacks_descriptions;
        if (!writer->lacks_descriptions)
            append_indexed_record(writer, RECORD_DESCRIPTIONS, NULL);
        if (!writer->lacks_descriptions && !writer->failure)
            writer->counted_calls += writer->unflushed_calls;
    }
    writer->unflushed_calls = 0;
    writer->descriptions.count = 0;
}

static void write_entry(struct trace_writer *writer, enum entry_type type, const void *item)
{
    description_write(&writer->descriptions, type, item);
    if (writer->descriptions.count >= DESCRIPTIONS_RECORD_BYTES)
        trace_writer_flush(writer);
}

struct trace_writer *trace_writer_open(int fd, const struct trace_start *start)
{
    struct trace_writer *writer = allocate(1, sizeof *writer);
    writer->fd = fd;

    buffer_bytes(&writer->record, TRACE_MAGIC, TRACE_MAGIC_SIZE);
    buffer_unsigned(&writer->record, TRACE_FORMAT_VERSION, sizeof(uint32_t));
    buffer_unsigned(&writer->record, ~(uint32_t)TRACE_FORMAT_VERSION, sizeof(uint32_t));
    append(writer, &writer->record);
    description_write(&writer->descriptions, ENTRY_START, start);
    trace_writer_flush(writer);
    return writer;
}

void trace_write_clock(struct trace_writer *writer, const struct trace_clock *clock)
{
    write_entry(writer, ENTRY_CLOCK, clock);
}

void trace_write_module(struct trace_writer *writer, const struct trace_module *module)
{
    write_entry(writer, ENTRY_MODULE, module);
}

uint32_t trace_writer_functions(const struct trace_writer *writer)
{
    return writer->functions;
}

void trace_write_function(struct trace_writer *writer, const struct trace_function *function)
{
    writer->functions = MAX(writer->functions, function->id + 1);
    write_entry(writer, ENTRY_FUNCTION, function);
}

void trace_write_thread(struct trace_writer *writer, const struct trace_thread *thread)
{
    writer->threads = MAX(writer->threads, thread->id + 1);
    write_entry(writer, ENTRY_THREAD, thread);
}

void trace_write_note(struct trace_writer *writer, const struct trace_note *note)
{
    write_entry(writer, ENTRY_NOTE, note);
}

void trace_write_attachment(struct trace_writer *writer, const struct trace_attachment *attachment)
{
    writer->unflushed_calls += attachment->type == ATTACHMENT_CALLS ? attachment->number : 0;
    write_entry(writer, ENTRY_ATTACHMENT, attachment);
}

void trace_write_kind(struct trace_writer *writer, const struct kind_change *change)
{
    write_entry(writer, ENTRY_KIND, change);
}

void trace_write_block(struct trace_writer *writer, const struct event_block *block)
{
    struct packed_block packed = block_pack(&writer->packer, block);
    trace_write_packed(writer, &packed);
    vector_free(&packed.columns);
}

void trace_write_packed(struct trace_writer *writer, const struct packed_block *block)
{
    if (!writer->failure && !block->columns.count)
        writer->failure = error_new("a block of events is larger than the file format allows");
    trace_writer_flush(writer);
    struct block_summary summary = {
        .number = writer->written[block->type],
        .first_tick = block->first_tick,
        .last_tick = block->last_tick,
        .calls = block->calls,
        .lost_events = block->lost_events,
        .functions = writer->functions,
        .threads = writer->threads,
    };
    record_begin(&writer->record);
    fields_write(&writer->record, block_summary_fields, &summary);
    buffer_bytes(&writer->record, block->columns.items, block->columns.count);
    writer->is_full |= !writer->failure && writer->record.count > trace_writer_room(writer);
    if (writer->failure || writer->is_full)
        return;
    writer->written[block->type]++;
    append_indexed_record(writer, block->type, &summary);
    writer->calls += block->type == RECORD_BLOCK && !writer->failure ? block->calls : 0;
    writer->counted_calls += block->type == RECORD_COUNTS && !writer->failure ? block->calls : 0;
    if (writer->appendix && !writer->has_started_appendix && !writer->most_bytes &&
        writer->calls >= writer->appendix->least_calls) {
        writer->has_started_appendix = true;
        writer->appendix->start(writer->appendix, writer->fd);
    }
}

void trace_writer_limit(struct trace_writer *writer, uint64_t most_bytes)
{
    writer->most_bytes = most_bytes;
}

void trace_writer_set_appendix(struct trace_writer *writer, struct trace_appendix *appendix)
{
    writer->appendix = appendix;
}

bool trace_writer_is_full(const struct trace_writer *writer)
{
    return writer->is_full;
}

uint64_t trace_writer_calls(const struct trace_writer *writer)
{
    return writer->calls;
}

uint64_t trace_writer_all_calls(const struct trace_writer *writer)
{
    return writer->calls + writer->counted_calls;
}

uint64_t trace_writer_room(const struct trace_writer *writer)
{
    uint64_t names = (uint64_t)(writer->functions + writer->threads) * LATE_DESCRIPTION_BYTES;
    uint64_t taken =
        writer->size + writer->index_entries.count + ENDING_BYTES + names + LATE_NOTES_BYTES;
    return writer->most_bytes ? writer->most_bytes - MIN(taken, writer->most_bytes) : UINT64_MAX;
}

bool trace_writer_failed(const struct trace_writer *writer)
{
    return writer->failure != NULL;
}

struct error *trace_writer_close(struct trace_writer *writer, const struct trace_end *end,
                                 uint64_t *size)
{
    if (writer->has_started_appendix) {
        trace_writer_flush(writer);
        writer->appendix->finish(writer->appendix, writer);
    }
    /* In a record of its own, so that no one damaged record takes both the clock and the end. */
    trace_writer_flush(writer);
    writer->most_bytes = writer->lacks_descriptions = 0;
    description_write(
        &writer->descriptions, ENTRY_END,
        &(struct trace_end){end->ticks, end->complete && !writer->is_full, end->exit_status});
    trace_writer_flush(writer);
    append_index_piece(writer);
    record_begin(&writer->record);
    index_write_trailer(&writer->record, writer->last_index_piece, writer->size);
    append_record(writer, RECORD_TRAILER);

    struct error *failure = writer->failure;
    *size = writer->size;
    block_packer_free(&writer->packer);
    vector_free(&writer->record);
    vector_free(&writer->descriptions);
    vector_free(&writer->index_entries);
    free(writer);
    return failure;
}
