/* A limit outlives fork and exec, and other processes can read it, so a raised one has to tell the
 * program's own by itself. The kernel ignores its bits below a page, which number an entry in the
 * shared memory. */
#include "agent/linux/address_limit.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "agent/linux/address_space.h"
#include "agent/linux/frames.h"

#define FIRST_TAG 0xe01
/* A hard limit can't be raised later, so it gets room for the stubs of any program to come. */
#define HARD_ALLOWANCE (1ULL << 30)

static enum {
    LIMIT_UNKNOWN,
    LIMIT_NONE,
    LIMIT_SET
} limit_state;

static uint64_t own_limit(uint64_t raised)
{
    uint64_t index = raised % PAGE_BYTES - FIRST_TAG;
    uint64_t own = index < MOST_ADDRESS_LIMITS ? shared_memory()->address_limits[index] : 0;
    return own && own < raised ? own : raised;
}

/* By `more`, but to no more than `ceiling`. */
static uint64_t raise_limit(uint64_t own, uint64_t more, uint64_t ceiling)
{
    if (!own || own >= USER_ADDRESSES_END || own + 2 * PAGE_BYTES > ceiling)
        return own;
    uint64_t pages =
        (own + more < ceiling - PAGE_BYTES ? own + more : ceiling - PAGE_BYTES) / PAGE_BYTES;
    for (uint32_t i = 0; i < MOST_ADDRESS_LIMITS; i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&shared_memory()->address_limits[i], &found, own) ||
            found == own)
            return pages * PAGE_BYTES + FIRST_TAG + i;
    }
    return own;
}

static bool get_limit(struct rlimit *limit)
{
    *limit = (struct rlimit){RLIM_INFINITY, RLIM_INFINITY};
    return !kernel_call(SYS_prlimit64, 0, RLIMIT_AS, 0, (uint64_t)limit);
}

static bool set_limit(struct rlimit limit)
{
    return !kernel_call(SYS_prlimit64, 0, RLIMIT_AS, (uint64_t)&limit);
}

/* It takes a privilege exactly if the program's own change would. */
static struct rlimit raised_for(struct rlimit wanted)
{
    struct rlimit now;
    get_limit(&now);
    uint64_t hard = now.rlim_max, own_hard = own_limit(hard);
    if (wanted.rlim_max != own_hard)
        hard = raise_limit(wanted.rlim_max, HARD_ALLOWANCE,
                           wanted.rlim_max < own_hard ? hard : RLIM_INFINITY);
    return (struct rlimit){raise_limit(wanted.rlim_cur, size_of_ours(), hard), hard};
}

void on_limit(struct syscall_frame *frame)
{
    uint64_t a[4] = {frame->arguments[0], frame->arguments[1], frame->arguments[2],
                     frame->arguments[3]};
    bool names_process = frame->number == SYS_prlimit64;
    if ((uint32_t)a[names_process] != RLIMIT_AS)
        return;
    uint64_t *new = frame->number == SYS_getrlimit ? NULL : &a[names_process + 1];
    struct rlimit *old = (struct rlimit *)(names_process ? a[3] : new ? 0 : a[1]), raised;
    bool is_own = !names_process || !(int)a[0] || (int)a[0] == kernel_call(SYS_getpid, 0);
    /* It is smaller than what is_readable looks at. */
    if (new &&*new &&is_own && (is_readable(*new) || is_readable(*new - sizeof raised))) {
        raised = *(const struct rlimit *)*new;
        if (raised.rlim_cur <= raised.rlim_max)
            raised = raised_for(raised);
        *new = (uint64_t)&raised;
    }
    finish(frame, program_call(frame->number, a[0], a[1], a[2], a[3], 0, 0));
    if (!frame->number && old)
        *old = (struct rlimit){own_limit(old->rlim_cur), own_limit(old->rlim_max)};
    if (!frame->number && new &&*new)
        limit_state = LIMIT_SET;
}

/* The limit was inherited, or there are more stubs than when it was set. */
static bool raise_further(struct rlimit now)
{
    uint64_t own = own_limit(now.rlim_cur), more = size_of_ours();
    if (now.rlim_cur / PAGE_BYTES >= (own + more) / PAGE_BYTES)
        return false;
    uint64_t hard = raise_limit(own_limit(now.rlim_max), HARD_ALLOWANCE, RLIM_INFINITY);
    if (own + more + PAGE_BYTES > now.rlim_max &&
        set_limit((struct rlimit){raise_limit(own, more, hard), hard}))
        return hard > now.rlim_max;
    uint64_t soft = raise_limit(own, more, now.rlim_max);
    return soft > now.rlim_cur && set_limit((struct rlimit){soft, now.rlim_max});
}

/* The last resort. What stays of the buffer is what the agent reads when it is not recording. */
static void give_up_buffer(struct syscall_frame *frame, struct rlimit now)
{
    struct shared *shared = shared_memory();
    uint64_t freed = agent_settings.options.shared_size - offsetof(struct shared, large_chunks);
    uint64_t own = own_limit(now.rlim_cur), size = frame->arguments[1];
    if (now.rlim_cur / PAGE_BYTES < (own + size_of_ours()) / PAGE_BYTES && size < own &&
        leave_for(frame, (const uint64_t[4]){now.rlim_cur - size, freed}))
        kernel_call(SYS_munmap, (uint64_t)shared->large_chunks, freed);
}

void map_within_limit(struct syscall_frame *frame)
{
    struct rlimit now;
    if (limit_state == LIMIT_UNKNOWN)
        limit_state = get_limit(&now) && now.rlim_cur < USER_ADDRESSES_END ? LIMIT_SET : LIMIT_NONE;
    if (limit_state == LIMIT_NONE)
        return;
    if (!is_finished(frame))
        perform(frame);
    if (frame->number != -ENOMEM || !get_limit(&now) || now.rlim_cur >= USER_ADDRESSES_END)
        return;
    if (raise_further(now))
        make_again(frame);
    else
        give_up_buffer(frame, now);
    if (!is_finished(frame))
        frame->number = SYS_mmap;
}

void restore_address_limit(void)
{
    struct rlimit now;
    if (limit_state != LIMIT_NONE && get_limit(&now) &&
        (own_limit(now.rlim_cur) != now.rlim_cur || own_limit(now.rlim_max) != now.rlim_max))
        set_limit((struct rlimit){own_limit(now.rlim_cur), own_limit(now.rlim_max)});
}
