#include "names/elf/debugdata.h"

#include <lzma.h>

#include "base/buffer.h"

enum {
    /* A million symbols of a hundred bytes fit. More is damage, or a decompression bomb. */
    UNPACKED_LIMIT = 128 << 20,
    /* `xz -9` needs 65 MiB to decode. */
    DECODER_MEMORY_LIMIT = 80 << 20,
    /* The least room that is offered to the decoder at a time. */
    OUTPUT_STEP = 64 << 10,
};

static bool decompress(const void *packed, size_t size, buffer *out)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, DECODER_MEMORY_LIMIT, 0);
    stream.next_in = packed;
    stream.avail_in = size;
    while (status == LZMA_OK && out->count < UNPACKED_LIMIT) {
        vector_reserve(out, out->count + OUTPUT_STEP);
        stream.next_out = out->items + out->count;
        stream.avail_out = out->capacity - out->count;
        status = lzma_code(&stream, LZMA_FINISH);
        out->count = stream.total_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct elf_file debugdata_unpack(const struct elf_file *module)
{
    const Elf_Data *packed = elf_rawdata(elf_file_section(module, ".gnu_debugdata"), NULL);
    auto_vector buffer unpacked = {0};
    if (!packed || !packed->d_buf || !decompress(packed->d_buf, packed->d_size, &unpacked))
        return (struct elf_file){0};
    return elf_file_adopt(NULL, take(unpacked.items), unpacked.count);
}
