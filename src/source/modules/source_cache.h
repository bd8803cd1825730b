/* The source lines that earlier recordings have looked up in a module. With them, most recordings
 * need not unpack and index its DWARF, which can take longer than the program runs. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "names/names.h"

struct image;

/* Zeroed memory is an empty one. */
struct source_cache {
    buffer entries; /* as in its file */
    struct map by_address;
    size_t loaded_bytes;
};

void source_cache_load(struct source_cache *cache, const struct image *image);
/* Of a cache's file. False, and nothing is taken, unless it is whole. */
bool source_cache_decode(struct source_cache *cache, struct cursor file);

/* As names_source. */
bool source_cache_find(struct source_cache *cache, struct names *names, uint64_t address,
                       const char **file, uint32_t *line);

void source_cache_store(struct source_cache *cache, const struct image *image);
void source_cache_free(struct source_cache *cache);
