#include "trace/record.h"

#include <errno.h>
#include <xxhash.h>

#include "base/cursor.h"

/* Starts with a byte that UTF-8 never holds, so that no name looks like a record. */
static const uint8_t sync_marker[] = {0xf5, 'R', 'E', 'C'};

/* Where the fields of a header lie. Its own check covers all that comes before it. */
enum {
    TYPE_AT = 4,
    SIZE_AT = 8,
    CHECKSUM_AT = 12,
    HEADER_CHECK_AT = 20,
};

/* Read at a time in search of a header: a few blocks' worth. */
enum {
    SEARCH_BYTES = 16 << 10
};

void record_begin(buffer *record)
{
    record->count = 0;
    vector_resize(record, RECORD_HEADER_SIZE);
}

void record_seal(uint8_t *record, size_t size, uint32_t type)
{
    uint32_t payload_size = size - RECORD_HEADER_SIZE;
    uint64_t checksum = XXH3_64bits(record + RECORD_HEADER_SIZE, payload_size);
    memcpy(record, sync_marker, sizeof sync_marker);
    memcpy(record + TYPE_AT, &type, sizeof type);
    memcpy(record + SIZE_AT, &payload_size, sizeof payload_size);
    memcpy(record + CHECKSUM_AT, &checksum, sizeof checksum);
    uint32_t header_check = XXH3_64bits(record, HEADER_CHECK_AT);
    memcpy(record + HEADER_CHECK_AT, &header_check, sizeof header_check);
}

bool record_parse_header(const uint8_t *bytes, struct record_header *header)
{
    if (memcmp(bytes, sync_marker, sizeof sync_marker) != 0)
        return false;
    struct cursor in = cursor_over(bytes + TYPE_AT, RECORD_HEADER_SIZE - TYPE_AT);
    header->type = cursor_unsigned(&in, sizeof header->type);
    header->size = cursor_unsigned(&in, sizeof header->size);
    header->checksum = cursor_unsigned(&in, sizeof header->checksum);
    uint32_t header_check = cursor_unsigned(&in, sizeof header_check);
    return header_check == (uint32_t)XXH3_64bits(bytes, HEADER_CHECK_AT) &&
           header->size <= RECORD_MOST_BYTES;
}

static bool holds(const struct trace_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

bool trace_file_read(const struct trace_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (!holds(file, offset, size))
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += MAX(got, 0);
    }
    return true;
}

bool record_read_header(const struct trace_file *file, uint64_t offset,
                        struct record_header *header)
{
    uint8_t bytes[RECORD_HEADER_SIZE];
    return trace_file_read(file, offset, bytes, sizeof bytes) && record_parse_header(bytes, header);
}

bool record_read(const struct trace_file *file, uint64_t offset, uint32_t type, buffer *payload)
{
    struct record_header header;
    if (!record_read_header(file, offset, &header) || header.type != type ||
        !holds(file, offset + RECORD_HEADER_SIZE, header.size))
        return false;
    vector_reserve(payload, header.size);
    payload->count = header.size;
    return trace_file_read(file, offset + RECORD_HEADER_SIZE, payload->items, header.size) &&
           XXH3_64bits(payload->items, header.size) == header.checksum;
}

uint64_t record_find(const struct trace_file *file, uint64_t offset)
{
    uint8_t window[SEARCH_BYTES];
    while (holds(file, offset, RECORD_HEADER_SIZE)) {
        size_t size = MIN(sizeof window, file->size - offset);
        size_t starts = size - RECORD_HEADER_SIZE + 1;
        bool readable = trace_file_read(file, offset, window, size);
        struct record_header header;
        for (size_t at = 0; readable && at < starts; at++)
            if (record_parse_header(window + at, &header))
                return offset + at;
        offset += starts;
    }
    return file->size;
}
