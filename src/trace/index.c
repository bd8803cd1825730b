#include "trace/index.h"

enum {
    TRAILER_SIZE = RECORD_HEADER_SIZE + 2 * sizeof(uint64_t)
};

typedef VECTOR(uint64_t) offset_list;

void index_write_entry(buffer *piece, uint32_t type, size_t payload_size,
                       const struct block_summary *summary)
{
    auto_vector buffer details = {0};
    if (summary)
        fields_write(&details, block_summary_fields, summary);
    buffer_varint(piece, type);
    buffer_varint(piece, payload_size);
    buffer_sized(piece, details.items, details.count);
}

void index_write_trailer(buffer *out, uint64_t last_piece, uint64_t offset)
{
    buffer_unsigned(out, last_piece, sizeof last_piece);
    buffer_unsigned(out, offset, sizeof offset);
}

/* `details` is the start of the record's payload. False if it is unsound or out of order. */
static bool add_record(struct trace_index *index, uint64_t offset, uint64_t type,
                       struct cursor details)
{
    if (type == RECORD_DESCRIPTIONS)
        vector_push(&index->descriptions, offset);
    indexed_list *list = type == RECORD_BLOCK     ? &index->blocks
                         : type == RECORD_SAMPLES ? &index->samples
                         : type == RECORD_COUNTS  ? &index->counts
                                                  : NULL;
    if (!list)
        return true;
    struct indexed_block block = {offset, block_summary_read(&details)};
    if (details.failed ||
        (list->count && block.summary.number <= vector_last(list)->summary.number))
        return false;
    vector_push(list, block);
    return true;
}

/* Follows the chain of pieces from the trailer, so that the last comes first. */
static bool find_pieces(const struct trace_file *file, offset_list *pieces)
{
    auto_vector buffer payload = {0};
    uint64_t later = file->size - TRAILER_SIZE;
    if (!record_read(file, later, RECORD_TRAILER, &payload))
        return false;
    struct cursor in = cursor_over(payload.items, payload.count);
    uint64_t piece = cursor_unsigned(&in, sizeof piece);
    if (cursor_unsigned(&in, sizeof later) != later)
        return false;
    while (piece) {
        if (piece >= later || !record_read(file, piece, RECORD_INDEX, &payload) ||
            RECORD_HEADER_SIZE + payload.count > later - piece)
            return false;
        vector_push(pieces, piece);
        in = cursor_over(payload.items, payload.count);
        later = piece;
        piece = cursor_varint(&in);
    }
    return true;
}

/* A piece lists every record from `*offset` up to itself. Moves `*offset` past the piece. */
static bool load_piece(const struct trace_file *file, uint64_t piece, uint64_t *offset,
                       struct trace_index *index)
{
    auto_vector buffer payload = {0};
    if (!record_read(file, piece, RECORD_INDEX, &payload))
        return false;
    struct cursor in = cursor_over(payload.items, payload.count);
    cursor_varint(&in); /* the piece before */
    while (cursor_left(&in)) {
        uint64_t type = cursor_varint(&in);
        uint64_t size = cursor_varint(&in);
        struct cursor details = cursor_sized(&in);
        if (size > RECORD_MOST_BYTES || !add_record(index, *offset, type, details))
            return false;
        *offset += RECORD_HEADER_SIZE + size;
    }
    if (in.failed || *offset != piece)
        return false;
    *offset += RECORD_HEADER_SIZE + payload.count;
    return true;
}

bool index_load(const struct trace_file *file, struct trace_index *index)
{
    auto_vector offset_list pieces = {0};
    uint64_t offset = TRACE_HEADER_SIZE;
    bool sound = find_pieces(file, &pieces);
    while (sound && pieces.count)
        sound = load_piece(file, vector_pop(&pieces), &offset, index);
    if (sound && offset + TRAILER_SIZE == file->size)
        return true;
    index_free(index);
    return false;
}

uint64_t index_rebuild(const struct trace_file *file, struct trace_index *index,
                       struct progress *progress)
{
    auto_vector buffer payload = {0};
    uint64_t damaged = 0;
    uint64_t read_in_vain = 0;
    uint64_t offset = TRACE_HEADER_SIZE;
    while (offset + RECORD_HEADER_SIZE <= file->size) {
        progress_update(progress, "scanning the trace", offset, file->size);
        struct record_header header;
        if (!record_read_header(file, offset, &header)) {
            offset = record_find(file, offset + 1);
            damaged++;
            continue;
        }
        uint64_t end = offset + RECORD_HEADER_SIZE + header.size;
        if (record_read(file, offset, header.type, &payload)) {
            struct cursor details = cursor_over(payload.items, payload.count);
            damaged += !add_record(index, offset, header.type, details);
            offset = end;
            continue;
        }
        /* If bytes are missing, the next record starts before `end`. Looking for it there reads
         * bytes twice, which a file of false headers must not make quadratic. */
        read_in_vain += end <= file->size ? header.size : 0;
        offset = record_find(file, read_in_vain > file->size ? end : offset + 1);
        damaged += end <= file->size || offset < file->size;
    }
    progress_finish(progress);
    return damaged;
}

void index_extend(const struct trace_file *file, struct trace_index *index, uint64_t *offset)
{
    auto_vector buffer payload = {0};
    struct record_header header;
    while (record_read_header(file, *offset, &header) &&
           record_read(file, *offset, header.type, &payload)) {
        add_record(index, *offset, header.type, cursor_over(payload.items, payload.count));
        *offset += RECORD_HEADER_SIZE + header.size;
    }
}

void index_free(struct trace_index *index)
{
    vector_free(&index->descriptions);
    vector_free(&index->blocks);
    vector_free(&index->samples);
    vector_free(&index->counts);
}
