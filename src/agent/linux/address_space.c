#include "agent/linux/address_space.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "agent/linux/alone.h"
#include "agent/linux/frames.h"

/* Other threads leave stubs that have lost their doors as soon as they get a processor. */
#define MOST_EVICTION_TRIES 500
#define EVICTION_NAP_NS 2000000

#pragma GCC visibility push(hidden)
extern const struct agent_header agent_header;
#pragma GCC visibility pop

struct extent {
    uint64_t start, size;
};

enum {
    OF_AGENT,
    OF_BUFFER,
    OF_FIRST_AREA
};

static uint32_t extent_count(void)
{
    return OF_FIRST_AREA + agent_settings.area_count;
}

static struct extent extent_of(uint32_t index)
{
    if (index == OF_AGENT)
        return (struct extent){(uint64_t)&agent_header, agent_header.end};
    if (index == OF_BUFFER)
        return (struct extent){agent_settings.options.shared, agent_settings.options.shared_size};
    const struct stub_area *area = &agent_settings.areas[index - OF_FIRST_AREA];
    return (struct extent){area->start, area->code_end ? area->size : 0};
}

static bool overlaps(struct extent ours, uint64_t start, uint64_t size)
{
    return ours.size && size && start < ours.start + ours.size && start + size > ours.start;
}

/* The lowest in the range. Its size is 0 if there is none. */
static struct extent first_of_ours(uint64_t start, uint64_t size)
{
    struct extent first = {start + size, 0};
    for (uint32_t i = 0; i < extent_count(); i++) {
        struct extent ours = extent_of(i);
        if (overlaps(ours, start, size) && ours.start < first.start)
            first = ours;
    }
    return first;
}

/* The kernel rejects such a range before it looks at it. */
static bool is_malformed(uint64_t start, uint64_t size)
{
    return start % PAGE_BYTES || start > USER_ADDRESSES_END || size > USER_ADDRESSES_END - start;
}

bool touches_ours(uint64_t start, uint64_t size)
{
    return !is_malformed(start, size) && first_of_ours(start, size).size;
}

uint64_t size_of_ours(void)
{
    uint64_t size = 0;
    for (uint32_t i = 0; i < extent_count(); i++)
        size += extent_of(i).size;
    return size;
}

bool perform_around_ours(struct syscall_frame *frame)
{
    const uint64_t *a = frame->arguments, end = a[0] + a[1];
    if (!touches_ours(a[0], a[1]))
        return perform(frame);
    /* munmap passes over a hole, madvise fails after it has done so, and mprotect stops there. */
    long number = frame->number, result = number == SYS_munmap ? 0 : -ENOMEM;
    for (uint64_t at = a[0]; at < end;) {
        struct extent ours = first_of_ours(at, end - at);
        long part =
            ours.start > at ? program_call(number, at, ours.start - at, a[2], a[3], 0, 0) : 0;
        result = part ? part : result;
        if ((part && (part != -ENOMEM || number != SYS_madvise)) ||
            (number != SYS_munmap && number != SYS_madvise))
            break;
        at = ours.start + ours.size;
    }
    finish(frame, result);
    return !result;
}

/* The program's own instruction for the call. */
static uint64_t origin_of(const struct syscall_frame *frame)
{
    uint64_t address = is_finished(frame) ? frame->after - SYSCALL_SIZE : frame->go_to;
    const struct stub_area *area = area_with_stub(address);
    const struct point *point = area ? point_before_stub(area, address) : NULL;
    return point ? area->code_start + point->original : address;
}

/* From its probe, wherever that now is. */
static void start_again(struct syscall_frame *frame, uint64_t origin)
{
    const struct stub_area *area = area_with_code(origin);
    const struct point *point = area && !area->is_restored ? point_of_original(area, origin) : NULL;
    frame->go_to = point ? area->start + point->stub : origin;
}

void make_again(struct syscall_frame *frame)
{
    start_again(frame, origin_of(frame));
}

bool leave_for(struct syscall_frame *frame, const uint64_t arguments[4])
{
    const struct shared *shared = shared_memory();
    const struct channel *channel = current_channel();
    uint64_t origin = origin_of(frame);
    if (!request(REQUEST_LEAVE, arguments))
        return false;
    if (agent_settings.options.is_left)
        frame->go_to = origin;
    return agent_settings.options.is_left &&
           shared->requests[channel - shared->channels].arguments[0];
}

static bool evict(struct stub_area *area, uint64_t start, uint64_t size)
{
    static _Atomic uint32_t never_set;
    for (unsigned tries = 0; area->code_end && area->size && tries < MOST_EVICTION_TRIES; tries++) {
        if (tries)
            nap(&never_set, 0, EVICTION_NAP_NS);
        if (!request(REQUEST_EVICT, (const uint64_t[4]){area->start, start, size}))
            break;
    }
    if (!area->code_end || !area->size)
        return true;
    if (!leave_alone())
        return false;
    nap(&never_set, 0, NAP_NS); /* we can't see whether they have */
    kernel_call(SYS_munmap, area->start, area->size);
    area->points = area->point_count = area->size = 0;
    return true;
}

struct claim {
    uint64_t start, size;
    bool replaces; /* whatever is there */
};

static struct claim claim_of(const struct syscall_frame *frame)
{
    const uint64_t *a = frame->arguments;
    struct shmid_ds segment;
    if (frame->number == SYS_mmap)
        return (struct claim){a[0], a[1], (a[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED};
    if (frame->number == SYS_mremap && a[3] & MREMAP_FIXED)
        return (struct claim){a[4], a[2], true};
    if (frame->number == SYS_shmat && a[1] &&
        !kernel_call(SYS_shmctl, a[0], IPC_STAT, (uint64_t)&segment))
        return (struct claim){a[1], segment.shm_segsz,
                              a[2] & SHM_REMAP}; /* NOLINT: it was filled */
    return (struct claim){0};
}

/* The agent and the buffer can't move. They lie where the kernel puts libraries, so only a program
 * that overwrites them could tell them from those. */
bool yield_to(struct syscall_frame *frame)
{
    struct claim claim = claim_of(frame);
    if ((!claim.start && !claim.replaces) || !touches_ours(claim.start, claim.size))
        return false;
    if (overlaps(extent_of(OF_AGENT), claim.start, claim.size) ||
        overlaps(extent_of(OF_BUFFER), claim.start, claim.size)) {
        if (claim.replaces && !leave_for(frame, (const uint64_t[4]){0}))
            finish(frame, -ENOMEM);
        return claim.replaces;
    }
    uint64_t origin = origin_of(frame);
    for (uint32_t i = 0; i < agent_settings.area_count; i++) {
        if (!overlaps(extent_of(OF_FIRST_AREA + i), claim.start, claim.size) ||
            evict(&agent_settings.areas[i], claim.start, claim.size))
            continue;
        /* A call that fails is better than code that is gone. */
        if (claim.replaces)
            finish(frame, -ENOMEM);
        return claim.replaces;
    }
    start_again(frame, origin);
    return true;
}
