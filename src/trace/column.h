/* A column: bytes of one kind, compressed together. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"

enum column_packing {
    PACK_REPEATS, /* for bytes that repeat in sequences, as the calls of a loop do */
    PACK_NOISE,   /* for bytes that are only unevenly frequent, as times are */
    PACK_BOUNDED, /* as PACK_REPEATS, but never by more than COLUMN_BOUNDED_RATIO */
};

/* What a reader keeps in memory may be this much larger than in the file. Names pack by 5 to 20. */
enum {
    COLUMN_BOUNDED_RATIO = 256
};

/* Starts zeroed. */
struct column_packer {
    ZSTD_CCtx *repeats, *noise;
    buffer scratch;
};

void column_packer_free(struct column_packer *packer);

void column_write(struct column_packer *packer, buffer *out, const void *bytes, size_t size,
                  enum column_packing packing);

/* Replaces the content of `out`. False if the column is unsound or has over `most` bytes. */
bool column_read(ZSTD_DCtx *unpacker, struct cursor *in, size_t most, buffer *out);
