/* For ZSTD_c_literalCompressionMode. A library that lacks it refuses it, which only costs size. */
#define ZSTD_STATIC_LINKING_ONLY
#include "trace/column.h"

enum {
    /* Higher levels gain a tenth in size and take twice the time. */
    REPEATS_LEVEL = 1,
    /* So fast a level tries next to no match, which leaves the bytes to the Huffman coder. */
    NOISE_LEVEL = -(1 << 16),
    /* A zstd frame around fewer bytes than this gains nothing. */
    FEWEST_PACKED_BYTES = 32,
};

static ZSTD_CCtx *compressor_new(int level)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (compressor) {
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, level);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    }
    return compressor;
}

void column_packer_free(struct column_packer *packer)
{
    ZSTD_freeCCtx(packer->repeats);
    ZSTD_freeCCtx(packer->noise);
    vector_free(&packer->scratch);
}

/* The size of the packed bytes in `scratch`, or 0 where they are better stored as they are. */
static size_t pack(struct column_packer *packer, const void *bytes, size_t size,
                   enum column_packing packing)
{
    ZSTD_CCtx **compressor = packing == PACK_NOISE ? &packer->noise : &packer->repeats;
    if (!*compressor)
        *compressor = compressor_new(packing == PACK_NOISE ? NOISE_LEVEL : REPEATS_LEVEL);
    if (!*compressor || size < FEWEST_PACKED_BYTES)
        return 0;
    buffer *scratch = &packer->scratch;
    vector_reserve(scratch, ZSTD_compressBound(size));
    size_t packed = ZSTD_compress2(*compressor, scratch->items, scratch->capacity, bytes, size);
    if (ZSTD_isError(packed) || packed >= size)
        return 0;
    return packing == PACK_BOUNDED && size > packed * COLUMN_BOUNDED_RATIO ? 0 : packed;
}

void column_write(struct column_packer *packer, buffer *out, const void *bytes, size_t size,
                  enum column_packing packing)
{
    size_t packed = pack(packer, bytes, size, packing);
    buffer_varint(out, size);
    buffer_varint(out, packed);
    if (packed)
        buffer_bytes(out, packer->scratch.items, packed);
    else
        buffer_bytes(out, bytes, size);
}

bool column_read(ZSTD_DCtx *unpacker, struct cursor *in, size_t most, buffer *out)
{
    uint64_t size = cursor_varint(in);
    uint64_t packed = cursor_varint(in);
    const uint8_t *bytes = cursor_bytes(in, packed ? packed : size);
    out->count = 0;
    if (in->failed || size > most)
        return false;
    if (!packed) {
        buffer_bytes(out, bytes, size);
        return true;
    }
    vector_reserve(out, size);
    if (!unpacker || ZSTD_decompressDCtx(unpacker, out->items, size, bytes, packed) != size)
        return false;
    out->count = size;
    return true;
}
