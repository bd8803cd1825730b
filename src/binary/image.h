/* A program or library as a file: where its bytes go in memory, and what it is. Addresses are the
 * file's own. A port to another binary format implements this header, landmarks.h and own_code.h.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

/* Plans hold addresses as 32-bit offsets, and stubs must be within a jump's reach of all code. */
#define IMAGE_MOST_CODE (1ULL << 30)

struct range {
    uint64_t start, end;
};

struct segment {
    uint64_t address, file_offset, file_size;
    bool executable, writable;
};

struct image {
    const uint8_t *bytes;
    size_t size;
    uint64_t stamp; /* changes whenever the file does; 0 if that can't be told */
    bool owns_mapping;
    bool is_executable;      /* and no library */
    bool fixed_address;      /* not position-independent */
    bool may_run_more;       /* it may load a library, or start a program */
    const char *untraceable; /* why nothing in it may be patched, or NULL */
    uint64_t entry;
    struct range span;      /* of all its memory */
    struct range code_span; /* of its executable segments */
    VECTOR(struct segment) segments;
    const char *soname; /* or "" */
    char build_id[129]; /* hexadecimal, or "" */
};

/* Maps the file. The descriptor stays the caller's. */
must_check struct error *image_open(int fd, struct image *image);

/* The same for bytes that the caller keeps alive. */
must_check struct error *image_parse(const void *bytes, size_t size, struct image *image);

/* Whether a file that starts so means to be of our format. */
bool image_has_magic(const void *bytes, size_t size);

void image_close(struct image *image);

/* The bytes from `address` to the end of its segment: none, if the file doesn't hold it. */
struct cursor image_at(const struct image *image, uint64_t address);

/* The string at a file offset, or "". */
const char *image_string(const struct image *image, uint64_t offset);

static inline bool range_contains(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}
