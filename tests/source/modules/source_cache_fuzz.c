/* Any entries, under a checksum that holds. */
#include <xxhash.h>

#include "source/modules/source_cache.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_vector buffer file = {0};
    buffer_bytes(&file, data, size);
    buffer_unsigned(&file, XXH3_64bits(data, size), sizeof(uint64_t));
    struct source_cache cache = {0};
    source_cache_decode(&cache, cursor_over(file.items, file.count));
    for (size_t i = 0; i < cache.by_address.capacity; i++) {
        uint64_t key_plus_one = cache.by_address.entries[i].key_plus_one;
        const char *path;
        uint32_t line;
        if (key_plus_one && source_cache_find(&cache, NULL, key_plus_one - 1, &path, &line) &&
            strlen(path) >= size)
            abort();
    }
    source_cache_free(&cache);
    return 0;
}
