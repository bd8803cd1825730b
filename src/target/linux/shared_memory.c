#include "target/shared_memory.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "target/inspect.h"
#include "target/linux/proc.h"
#include "target/namespaces.h"

/* The kernel clears a robust lock when its holder dies. The C library's would keep pointers beside
 * it, where a program can write over them, so the list is our own, of that one lock. */
struct held_lock {
    struct robust_list_head head, *replaced;
    struct robust_list entry;
};

static struct held_lock *hold_lock(_Atomic uint32_t *word)
{
    struct held_lock *lock = allocate(1, sizeof *lock);
    lock->head.list.next = &lock->entry;
    lock->entry.next = &lock->head.list;
    lock->head.futex_offset = (long)((uintptr_t)word - (uintptr_t)&lock->entry);
    syscall(SYS_get_robust_list, 0, &lock->replaced, &(size_t){0});
    syscall(SYS_set_robust_list, &lock->head, sizeof lock->head);
    *word = gettid();
    return lock;
}

static void release_lock(struct held_lock *lock, _Atomic uint32_t *word)
{
    *word = 0;
    syscall(SYS_set_robust_list, lock->replaced, sizeof lock->head);
    free(lock);
}

/* The limit on file size is meant for the program's files, and counts this memory as one. */
struct error *shared_memory_set_size(int fd, size_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    if (limit.rlim_max < size)
        return error_hint(error_new("the limit on file size is below the recorder's buffer"),
                          "raise `ulimit -f` to %zu MiB or more", ALIGN_UP(size, 64 << 20) >> 20);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    int result = ftruncate(fd, (off_t)size);
    struct error *err = result ? error_from_errno("cannot size the recorder's buffer") : NULL;
    setrlimit(RLIMIT_FSIZE, &limit);
    return err;
}

struct error *shared_memory_open(struct shared_memory *memory, size_t extra)
{
    return shared_memory_adopt(
        memory, memfd_create(SHARED_MEMORY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING), extra);
}

struct error *shared_memory_adopt(struct shared_memory *memory, int fd, size_t extra)
{
    *memory = (struct shared_memory){.fd = fd};
    memory->size = sizeof(struct shared) + extra;
    if (memory->fd < 0)
        return error_from_errno("cannot make the recorder's buffer");
    struct error *err = shared_memory_set_size(memory->fd, memory->size);
    if (err)
        return err;
    fcntl(memory->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    void *start = mmap(NULL, memory->size, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd, 0);
    if (start == MAP_FAILED)
        return error_from_errno("cannot map the recorder's buffer");
    memory->shared = start;
    memory->lock = hold_lock(memory->shared->recorder_lock);
    return NULL;
}

void shared_memory_close(struct shared_memory *memory)
{
    if (memory->shared) {
        memory->shared->closed = true;
        release_lock(memory->lock, memory->shared->recorder_lock);
        madvise(memory->shared->large_chunks, memory->size - offsetof(struct shared, large_chunks),
                MADV_REMOVE);
        munmap(memory->shared, memory->size);
    }
    close_indirect(&memory->fd);
}

bool shared_memory_lock_is_held(uint32_t word)
{
    return word & FUTEX_TID_MASK;
}

int shared_channel_tid(struct shared *shared, uint32_t number)
{
    struct channel *channel = &shared->channels[number];
    /* In this order: the namespace becomes the thread's own only once its outer id is stored. */
    uint32_t namespace = channel->namespace;
    int outer = channel->outer_tid, tid = channel->tid;
    if (outer)
        return outer;
    if (!tid && channel->is_nameless) {
        outer = process_newest_child(channel->creator);
        if (channel->tid)
            return 0; /* the creator has gone on, and may have a newer one */
    } else if (!namespace || tid <= 0) {
        return tid;
    } else if (!channel->ended) {
        outer = process_outer_id(namespace, channel->creator, tid);
    }
    atomic_compare_exchange_strong(&channel->outer_tid, &(int){0}, outer);
    return channel->outer_tid;
}

void shared_channel_identify(struct shared *shared, uint32_t number, int tid)
{
    struct channel *channel = &shared->channels[number];
    channel->outer_tid = tid;
    uint32_t namespace = process_foreign_namespace(tid);
    if (namespace)
        channel->namespace = namespace;
}
