#include "analysis/kept.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "analysis/stored.h"
#include "sys/cache_folder.h"
#include "sys/descriptor.h"

/* Fewer take under a third of a second to read. */
#define LEAST_BLOCKS 256

static uint64_t hash_of_file(const struct stat *status, uint64_t seed)
{
    const uint64_t facts[] = {status->st_dev,          status->st_ino,
                              status->st_size,         status->st_mtim.tv_sec,
                              status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
                              status->st_ctim.tv_nsec};
    return XXH3_64bits_withSeed(facts, sizeof facts, seed);
}

/* 0 if nothing is to be kept. */
static uint64_t key_of(const struct trace *trace, const char *subject)
{
    struct stat file, self;
    auto_close int program = own_program_open();
    if (trace->damaged || trace->index.blocks.count < LEAST_BLOCKS ||
        fstat(trace->file.fd, &file) != 0 || (uint64_t)file.st_size != trace->file.size ||
        fstat(program, &self) != 0)
        return 0;
    uint64_t seed = XXH3_64bits_withSeed(subject, strlen(subject), trace->described.unix_ns);
    return hash_of_file(&file, hash_of_file(&self, seed));
}

/* By the trace's path, so that recording again and again doesn't fill the cache. */
static char *name_of(const struct trace *trace, const char *subject)
{
    auto_free char *resolved = realpath(trace->path, NULL);
    const char *path = resolved ? resolved : trace->path;
    uint64_t hash = XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits(subject, strlen(subject)));
    return string_format("%016" PRIx64 ".summary", hash);
}

bool kept_load(const struct trace *trace, const char *subject, buffer *bytes)
{
    uint64_t key = key_of(trace, subject), checksum;
    auto_close int folder = key ? cache_open_folder() : -1;
    if (folder < 0)
        return false;
    auto_free char *name = name_of(trace, subject);
    size_t file_size = 0;
    auto_close int fd = cache_open_file(folder, name, &file_size);
    if (file_size < sizeof checksum)
        return false;
    struct trace_file file = {fd, file_size};
    size_t size = file.size - sizeof checksum;
    vector_reserve(bytes, size);
    if (!trace_file_read(&file, 0, bytes->items, size) ||
        !trace_file_read(&file, size, &checksum, sizeof checksum) ||
        checksum != XXH3_64bits_withSeed(bytes->items, size, key))
        return false;
    bytes->count = size;
    futimens(fd, NULL); /* it is in use, so cleaning spares it */
    return true;
}

void kept_store(const struct trace *trace, const char *subject, buffer *bytes)
{
    uint64_t key = key_of(trace, subject);
    auto_close int folder = key ? cache_open_folder() : -1;
    if (folder < 0)
        return;
    auto_free char *name = name_of(trace, subject);
    buffer_unsigned(bytes, XXH3_64bits_withSeed(bytes->items, bytes->count, key), sizeof key);
    cache_store(folder, name, bytes->items, bytes->count);
}

struct error *kept_profile(struct trace *trace, const struct selection *selection,
                           struct progress *progress, struct profile *profile)
{
    if (!selection_is_whole(selection))
        return profile_build(trace, selection, progress, profile);
    if (!selection->raw && stored_profile_load(trace, progress, profile))
        return NULL;
    const char *subject = selection->raw ? "raw profile" : "profile";
    auto_vector buffer bytes = {0};
    if (kept_load(trace, subject, &bytes) &&
        stored_profile_read(cursor_over(bytes.items, bytes.count), &trace->described.clock,
                            trace->described.functions.count, profile))
        return NULL;
    struct error *error = profile_build(trace, selection, progress, profile);
    if (error || progress_is_cancelled(progress))
        return error;
    bytes.count = 0;
    stored_profile_write(&bytes, &trace->described.clock, profile);
    kept_store(trace, subject, &bytes);
    return NULL;
}
