/* A file is entries, and then a checksum of them. Each is a varint address, a varint line (0 for
 * none) and a path that ends with a zero. */
#include "source/modules/source_cache.h"

#include <inttypes.h>
#include <xxhash.h>

#include "binary/image.h"
#include "sys/cache_folder.h"

/* The DWARF of less code is read in a moment. */
#define LEAST_CODE_BYTES (16 << 10)

/* NULL if nothing is kept for it. */
static char *name_for(const struct image *image)
{
    if (!image->stamp || !image->build_id[0] ||
        image->code_span.end - image->code_span.start < LEAST_CODE_BYTES)
        return NULL;
    return string_format("%s-%016" PRIx64 "-" FLUORO_VERSION ".sources", image->build_id,
                         image->stamp);
}

bool source_cache_decode(struct source_cache *cache, struct cursor file)
{
    size_t size = cursor_left(&file) - MIN(cursor_left(&file), sizeof(uint64_t));
    const uint8_t *bytes = cursor_bytes(&file, size);
    if (cursor_unsigned(&file, sizeof(uint64_t)) != XXH3_64bits(bytes, size) || file.failed)
        return false;
    struct cursor entries = cursor_over(bytes, size);
    while (cursor_left(&entries) && !entries.failed) {
        uint64_t address = cursor_varint(&entries);
        entries.failed |= address == UINT64_MAX;
        if (!entries.failed)
            *map_insert(&cache->by_address, address) = entries.at - bytes;
        cursor_varint(&entries);
        cursor_string(&entries);
    }
    if (entries.failed)
        map_free(&cache->by_address);
    else
        buffer_bytes(&cache->entries, bytes, size);
    cache->loaded_bytes = cache->entries.count;
    return !entries.failed;
}

void source_cache_load(struct source_cache *cache, const struct image *image)
{
    auto_free char *name = cache->entries.count ? NULL : name_for(image);
    auto_close int folder = name ? cache_open_folder() : -1;
    size_t size = 0;
    auto_close int fd = folder < 0 ? -1 : cache_open_file(folder, name, &size);
    auto_free uint8_t *bytes = reallocate(NULL, size, 1);
    if (fd >= 0 && read(fd, bytes, size) == (ssize_t)size)
        source_cache_decode(cache, cursor_over(bytes, size));
}

bool source_cache_find(struct source_cache *cache, struct names *names, uint64_t address,
                       const char **file, uint32_t *line)
{
    const uint64_t *at = map_find(&cache->by_address, address);
    if (at) {
        struct cursor entry = cursor_over(cache->entries.items + *at, cache->entries.count - *at);
        *line = cursor_varint(&entry);
        *file = cursor_string(&entry);
        return *line;
    }
    /* The lack of DWARF is not kept, as a debug file may be installed later. */
    if (!names_have_sources(names))
        return false;
    bool is_found = names_source(names, address, file, line);
    buffer_varint(&cache->entries, address);
    *map_insert(&cache->by_address, address) = cache->entries.count;
    buffer_varint(&cache->entries, is_found ? *line : 0);
    buffer_string(&cache->entries, is_found ? *file : "");
    return is_found;
}

void source_cache_store(struct source_cache *cache, const struct image *image)
{
    buffer *entries = &cache->entries;
    auto_free char *name = entries->count > cache->loaded_bytes ? name_for(image) : NULL;
    auto_close int folder = name ? cache_open_folder() : -1;
    if (folder < 0)
        return;
    cache->loaded_bytes = entries->count;
    buffer_unsigned(entries, XXH3_64bits(entries->items, entries->count), sizeof(uint64_t));
    cache_store(folder, name, entries->items, entries->count);
    entries->count = cache->loaded_bytes;
}

void source_cache_free(struct source_cache *cache)
{
    vector_free(&cache->entries);
    map_free(&cache->by_address);
}
