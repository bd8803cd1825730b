/* Changes a held thread's address space. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "target/linux/injection.h"
#include "target/linux/proc.h"
#include "target/process.h"

/* Bits of an entry in /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_IS_SWAPPED (1ULL << 62)
#define PAGE_IS_FILE (1ULL << 61)

static uint64_t protection_bits(enum protection protection)
{
    return PROT_READ | (protection == PROTECT_CODE ? PROT_EXEC : PROT_WRITE);
}

struct error *tracee_map(struct tracee *tracee, uint64_t *address, size_t size,
                         enum protection protection)
{
    uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | (*address ? MAP_FIXED_NOREPLACE : 0);
    struct error *err = tracee_call(
        tracee, SYS_mmap, (uint64_t[6]){*address, size, protection_bits(protection), flags, -1, 0},
        address);
    /* Large stubs are then quicker to write, and take fewer entries of the TLB. */
    uint64_t result;
    if (!err && size >= HUGE_PAGE_BYTES)
        error_free(tracee_call(tracee, SYS_madvise, (uint64_t[6]){*address, size, MADV_HUGEPAGE},
                               &result));
    return err;
}

bool tracee_has_own_pages(const struct tracee *tracee, uint64_t start, uint64_t end)
{
    size_t count = ALIGN_UP(end, PAGE_BYTES) / PAGE_BYTES - start / PAGE_BYTES;
    auto_free uint64_t *entries = reallocate(NULL, count, sizeof *entries);
    auto_close int fd = proc_open(tracee_id(tracee), "pagemap", O_RDONLY);
    if (pread(fd, entries, count * sizeof *entries,
              (off_t)(start / PAGE_BYTES * sizeof *entries)) != (ssize_t)(count * sizeof *entries))
        return true;
    for (size_t i = 0; i < count; i++)
        if (entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) && !(entries[i] & PAGE_IS_FILE))
            return true;
    return false;
}

struct error *tracee_protect(struct tracee *tracee, uint64_t address, size_t size,
                             enum protection protection)
{
    uint64_t result;
    return tracee_call(tracee, SYS_mprotect,
                       (uint64_t[6]){address, size, protection_bits(protection)}, &result);
}

static bool is_ours(const struct mapping *mapping, uint64_t buffer, const uint64_t *code,
                    size_t count)
{
    for (size_t i = 0; i < count && mapping->is_executable && !mapping->inode; i++)
        if (mapping->start == code[i])
            return true;
    return mapping->start == buffer;
}

struct error *tracee_lock_memory(struct tracee *tracee, uint64_t flags, uint64_t buffer,
                                 const uint64_t *code, size_t count)
{
    auto_vector mapping_list mappings = {0};
    auto_free char *text = proc_mappings(tracee_id(tracee), &mappings);
    uint64_t total = 0, result;
    vector_each (mapping, &mappings)
        total += is_ours(mapping, buffer, code, count) ? 0 : mapping->end - mapping->start;
    struct rlimit limit;
    if (prlimit(tracee_id(tracee), RLIMIT_MEMLOCK, NULL, &limit) || total > limit.rlim_cur)
        return error_numbered(ENOMEM, "it is past its limit anyway");
    /* Like mlockall, this passes over what can't be locked. */
    vector_each (mapping, &mappings)
        if (!is_ours(mapping, buffer, code, count))
            error_free(tracee_call(tracee, SYS_mlock2,
                                   (uint64_t[6]){mapping->start, mapping->end - mapping->start,
                                                 flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0},
                                   &result));
    return NULL;
}
