/* What a trace holds for showing a function's code: its bytes, its source lines, and the names of
 * what it refers to. Addresses are as in the module's file. docs/format.md gives the bytes. */
#pragma once

#include "trace/basic_blocks.h"

struct code_piece {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

/* Holds from its address to that of the next. */
struct source_line {
    uint64_t address;
    uint32_t number; /* 0 where it is unknown */
    const char *file;
    const char *text; /* "" if the file could not be read */
};

struct label {
    uint64_t address;
    const char *name;
};

/* An ATTACHMENT_LINES or ATTACHMENT_LABELS is any number of these. */
void listing_add_line(buffer *bytes, struct source_line line);
void listing_add_label(buffer *bytes, struct label label);

/* Each is by address, and points into the descriptions. */
struct listing {
    VECTOR(struct code_piece) code; /* none overlap */
    VECTOR(struct source_line) lines;
    VECTOR(struct label) labels;
};

/* False if some of it was unsound, and is left out. */
bool listing_load(struct listing *listing, const struct descriptions *described, uint32_t function);
void listing_free(struct listing *listing);

/* The bytes from `address` to the end of their piece: none, if the trace doesn't hold them. */
struct cursor listing_code_at(const struct listing *listing, uint64_t address);
/* Each gives NULL where it is unknown. */
const struct source_line *listing_line_at(const struct listing *listing, uint64_t address);
const char *listing_label_at(const struct listing *listing, uint64_t address);
