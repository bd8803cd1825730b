/* Sites for names that are made at run time. It takes no lock and doesn't call malloc, so that a
 * signal handler may use it. */
#include <errno.h>
#include <sys/mman.h>

#include "lib/library.h"
#include "lib/text.h"

#define POOL_SIZE (256 << 10)
#define BRANCH_BITS 2
#define FNV_BASIS 0xcbf29ce484222325U
#define FNV_PRIME 0x100000001b3U

/* A tree in which each level takes the next bits of the hash. It grows without ever moving. */
struct entry {
    struct fluoro_site site;
    struct entry *_Atomic below[1 << BRANCH_BITS];
    char strings[];
};

struct pool {
    _Atomic size_t used;
    _Alignas(struct entry) char bytes[];
};

static struct entry *_Atomic root;
static struct pool *_Atomic current_pool;

static void *take_memory(size_t size)
{
    size = (size + _Alignof(struct entry) - 1) & -_Alignof(struct entry);
    struct pool *pool = current_pool;
    size_t at = pool ? atomic_fetch_add(&pool->used, size) : POOL_SIZE;
    if (at + size <= POOL_SIZE - sizeof *pool)
        return pool->bytes + at;
    int saved = errno;
    pool = mmap(NULL, size + sizeof *pool > POOL_SIZE ? size + sizeof *pool : POOL_SIZE,
                PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved;
    if (pool == MAP_FAILED)
        return NULL;
    pool->used = size;
    current_pool = pool;
    return pool->bytes;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    while (text && *text)
        hash = (hash ^ (uint8_t)*text++) * FNV_PRIME;
    return hash * FNV_PRIME;
}

static struct entry *entry_new(const char *name, const char *file, uint32_t line)
{
    struct entry *entry = take_memory(sizeof *entry + text_length(name) + text_length(file) + 2);
    if (!entry)
        return NULL;
    char *file_copy = text_copy(entry->strings, name);
    text_copy(file_copy, file);
    entry->site = (struct fluoro_site){.name = entry->strings, .file = file_copy, .line = line};
    return entry;
}

struct fluoro_site *fluoro_register(const char *name, const char *file, uint32_t line)
{
    uint64_t hash = hash_text(hash_text(FNV_BASIS ^ line, name), file);
    struct entry *_Atomic *link = &root, *made = NULL;
    for (;; hash <<= BRANCH_BITS) {
        struct entry *entry = *link;
        if (!entry && !made && !(made = entry_new(name, file, line)))
            return NULL;
        if (!entry && atomic_compare_exchange_strong(link, &entry, made))
            return &made->site;
        if (entry->site.line == line && text_equals(entry->site.name, name) &&
            text_equals(entry->site.file, file))
            return &entry->site;
        link = &entry->below[hash >> (64 - BRANCH_BITS)];
    }
}
