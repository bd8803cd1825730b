/* The framing of a trace file: its header, and the checksummed records that follow it. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* The high bit and the newline show up a transfer that took the file for text. */
#define TRACE_MAGIC "\211FLUORO\n"

enum {
    TRACE_FORMAT_VERSION = 2,
    TRACE_MAGIC_SIZE = 8,
    TRACE_HEADER_SIZE = 16,
    RECORD_HEADER_SIZE = 24,
    /* Bounds what a reader allocates; twice what the largest block can need. */
    RECORD_MOST_BYTES = 64 << 20,
};

enum record_type {
    RECORD_DESCRIPTIONS = 1,
    RECORD_BLOCK = 2,
    RECORD_INDEX = 3,
    RECORD_TRAILER = 4,
    RECORD_SAMPLES = 5,
    RECORD_COUNTS = 6,
    RECORD_TYPES
};

struct record_header {
    uint32_t type;
    uint32_t size; /* of the payload */
    uint64_t checksum;
};

/* Empties `record` and leaves room for a header. The payload is appended next. */
void record_begin(buffer *record);

/* Fills in the header of the `size` bytes at `record`, which include the room for it. */
void record_seal(uint8_t *record, size_t size, uint32_t type);

/* False unless the RECORD_HEADER_SIZE bytes are a sound header. */
bool record_parse_header(const uint8_t *bytes, struct record_header *header);

struct trace_file {
    int fd;
    uint64_t size;
};

/* False unless all the bytes could be read. */
bool trace_file_read(const struct trace_file *file, uint64_t offset, void *bytes, size_t size);

/* False unless a sound header is at `offset`. Its payload may reach past the end of the file. */
bool record_read_header(const struct trace_file *file, uint64_t offset,
                        struct record_header *header);

/* False unless a whole, sound record of this type is at `offset`. */
bool record_read(const struct trace_file *file, uint64_t offset, uint32_t type, buffer *payload);

/* The offset of the first sound header at or after `offset`, or else the size of the file. */
uint64_t record_find(const struct trace_file *file, uint64_t offset);
