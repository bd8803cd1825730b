#include "trace/writer.h"

#include "trace/descriptions.h"
#include "trace/index.h"

enum {
    /* Enough to compress well, and little to lose when a record is damaged. */
    DESCRIPTIONS_RECORD_BYTES = 64 << 10,
    /* Lists some 600 blocks: a few dozen pieces for a billion calls. */
    INDEX_PIECE_BYTES = 16 << 10,
};

struct trace_writer {
    int fd;
    uint64_t size; /* of all that was written whole */
    struct error *failure;
    struct column_packer packer;
    struct packed_deltas deltas;
    buffer record, descriptions, index_entries;
    uint64_t last_index_piece, blocks;
    uint32_t functions, threads;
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

void trace_writer_flush(struct trace_writer *writer)
{
    if (writer->descriptions.count && !writer->failure) {
        record_begin(&writer->record);
        column_write(&writer->packer, &writer->record, writer->descriptions.items,
                     writer->descriptions.count, PACK_BOUNDED);
        append_indexed_record(writer, RECORD_DESCRIPTIONS, NULL);
    }
    writer->descriptions.count = 0;
}

static void flush_if_full(struct trace_writer *writer)
{
    if (writer->descriptions.count >= DESCRIPTIONS_RECORD_BYTES)
        trace_writer_flush(writer);
}

struct trace_writer *trace_writer_open(int fd, const struct trace_start *start)
{
    struct trace_writer *writer = allocate(1, sizeof *writer);
    writer->fd = fd;
    writer->packer = column_packer_new();

    buffer_bytes(&writer->record, TRACE_MAGIC, TRACE_MAGIC_SIZE);
    buffer_unsigned(&writer->record, TRACE_FORMAT_VERSION, sizeof(uint32_t));
    buffer_unsigned(&writer->record, ~(uint32_t)TRACE_FORMAT_VERSION, sizeof(uint32_t));
    append(writer, &writer->record);
    describe_start(&writer->descriptions, start);
    trace_writer_flush(writer);
    return writer;
}

void trace_write_clock(struct trace_writer *writer, const struct trace_clock *clock)
{
    describe_clock(&writer->descriptions, clock);
    flush_if_full(writer);
}

void trace_write_module(struct trace_writer *writer, const struct trace_module *module)
{
    describe_module(&writer->descriptions, module);
    flush_if_full(writer);
}

void trace_write_function(struct trace_writer *writer, const struct trace_function *function)
{
    writer->functions = MAX(writer->functions, function->id + 1);
    describe_function(&writer->descriptions, function);
    flush_if_full(writer);
}

void trace_write_thread(struct trace_writer *writer, const struct trace_thread *thread)
{
    writer->threads = MAX(writer->threads, thread->id + 1);
    describe_thread(&writer->descriptions, thread);
    flush_if_full(writer);
}

void trace_write_note(struct trace_writer *writer, const char *text)
{
    describe_note(&writer->descriptions, text);
    flush_if_full(writer);
}

void trace_write_attachment(struct trace_writer *writer, const struct trace_attachment *attachment)
{
    describe_attachment(&writer->descriptions, attachment);
    flush_if_full(writer);
}

void trace_write_block(struct trace_writer *writer, const struct event_block *block)
{
    trace_writer_flush(writer);
    if (!writer->failure && !block_fits(block))
        writer->failure = error_new("a block of events is larger than the file format allows");
    if (writer->failure)
        return;
    struct block_summary summary = {
        .number = writer->blocks++,
        .first_step = block->first_step,
        .last_step = block->last_step,
        .calls = block->calls,
        .lost_events = block->lost_events,
        .functions = writer->functions,
        .threads = writer->threads,
    };
    record_begin(&writer->record);
    block_summary_write(&writer->record, &summary);
    block_write_columns(&writer->packer, &writer->deltas, &writer->record, block);
    append_indexed_record(writer, RECORD_BLOCK, &summary);
}

bool trace_writer_failed(const struct trace_writer *writer)
{
    return writer->failure != NULL;
}

struct error *trace_writer_close(struct trace_writer *writer, const struct trace_end *end,
                                 uint64_t *size)
{
    /* In a record of its own, so that no one damaged record takes both the clock and the end. */
    trace_writer_flush(writer);
    describe_end(&writer->descriptions, end);
    trace_writer_flush(writer);
    append_index_piece(writer);
    record_begin(&writer->record);
    index_write_trailer(&writer->record, writer->last_index_piece, writer->size);
    append_record(writer, RECORD_TRAILER);

    struct error *failure = writer->failure;
    *size = writer->size;
    column_packer_free(&writer->packer);
    packed_deltas_free(&writer->deltas);
    vector_free(&writer->record);
    vector_free(&writer->descriptions);
    vector_free(&writer->index_entries);
    free(writer);
    return failure;
}
