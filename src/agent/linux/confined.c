/* Keeps the agent's own system calls within the program's seccomp filters. */
#include "agent/linux/confined.h"

#include <errno.h>
#include <sys/syscall.h>

#include "agent/linux/seccomp.h"

/* The first is of the last filter that was set for all threads. The second forbids all that any
 * thread's does, for those that have no channel to tell theirs. */
static _Atomic uint32_t of_all_threads, of_any_thread;

uint32_t current_confinement(void)
{
    const struct channel *channel = current_channel();
    if (channel == &agent_no_channel)
        return of_any_thread;
    /* Either leads to the other. */
    uint32_t own = channel->confinement, all = of_all_threads;
    return own > all ? own : all;
}

static void bind_all(uint32_t confinement)
{
    for (uint32_t any = of_any_thread; !atomic_compare_exchange_weak(
             &of_any_thread, &any,
             confinement_of_both(&shared_memory()->filters, confinement, any));)
        continue;
}

void remember_confinement(void)
{
    bind_all(current_confinement());
}

__attribute__((noinline)) static bool filters_allow(uint32_t confinement, long number,
                                                    const uint64_t arguments[6])
{
    struct seccomp_data call = {
        .nr = (int)number, .arch = AUDIT_ARCH_NATIVE, .instruction_pointer = (uint64_t)own_call};
    __builtin_memcpy(call.args, arguments, sizeof call.args);
    return confinement_allows(&shared_memory()->filters, confinement, &call);
}

bool may_call(long number, const uint64_t arguments[6])
{
    uint32_t confinement = current_confinement();
    /* The recorder may have given it to the channel, and another thread may stop the recording. */
    if (confinement > of_any_thread && confinement != CONFINED_WHOLLY)
        bind_all(confinement);
    return !confinement || filters_allow(confinement, number, arguments);
}

bool is_refused(const struct syscall_frame *frame)
{
    const struct filter_store *store = &shared_memory()->filters;
    struct seccomp_data call = {
        .nr = (int)frame->number, .arch = AUDIT_ARCH_NATIVE, .instruction_pointer = frame->after};
    __builtin_memcpy(call.args, frame->arguments, sizeof call.args);
    /* Without its channel, a thread is given the filters of all. */
    uint32_t confinement = current_channel() == &agent_no_channel ? 0 : current_confinement();
    for (union filter_word head; confinement && (head = filter_head(store, confinement)).length;
         confinement = head.outer)
        if ((filter_run(&store->words[confinement], head.length, &call) &
             SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
            return true;
    return false;
}

long own_call(long number, const uint64_t a[6])
{
    return may_call(number, a)
               ? tagged_call(own_call_tag(number), number, a[0], a[1], a[2], a[3], a[4], a[5])
               : -EPERM;
}

long confine_on_behalf(const struct syscall_frame *frame, bool is_strict, uint64_t flags)
{
    const uint64_t *a = frame->arguments;
    bool is_for_all = flags & SECCOMP_FILTER_FLAG_TSYNC;
    _Atomic uint32_t *place = is_for_all ? &of_all_threads : &current_channel()->confinement;
    /* Other threads and signal handlers may run under it before we have read it. */
    uint32_t outer = current_confinement(), before = atomic_exchange(place, CONFINED_WHOLLY);
    long result = program_call(frame->number, a[0], a[1], a[2], a[3], a[4], a[5]);
    const struct sock_fprog *filter = (const struct sock_fprog *)a[2];
    /* A positive result is a descriptor, or else a thread that could not be given the filter. */
    if (result < 0 || (result && !(flags & SECCOMP_FILTER_FLAG_NEW_LISTENER))) {
        *place = before;
        return result;
    }
    uint32_t now =
        is_strict || recorder_is_gone()
            ? CONFINED_WHOLLY
            : confinement_add(&shared_memory()->filters, outer, filter->filter, filter->len);
    *place = now;
    bind_all(now);
    return result;
}

static long offer_as_mask(uint64_t address)
{
    return kernel_call(SYS_rt_sigprocmask, -1, address, 0, sizeof(uint64_t));
}

/* The kernel copies an action before it rejects signal 0, and a mask before it rejects -1. */
enum readability kernel_can_read(uint64_t address)
{
    long result =
        address ? kernel_call(SYS_rt_sigaction, 0, address, 0, sizeof(uint64_t)) : -EFAULT;
    if (result == -EPERM && (result = offer_as_mask(address)) == -EINVAL)
        result = offer_as_mask(address + READABLE_BYTES - sizeof(uint64_t));
    return result == -EFAULT ? UNREADABLE : result == -EINVAL ? READABLE : READING_UNTOLD;
}

bool is_readable(uint64_t address)
{
    enum readability found = kernel_can_read(address);
    if (found != READING_UNTOLD)
        return found == READABLE;
    const struct shared *shared = shared_memory();
    /* If nobody can tell, the program's word has to do. */
    return !request(REQUEST_PEEK, (const uint64_t[4]){address}) || !agent_settings.is_recording ||
           shared->requests[current_channel() - shared->channels].arguments[0];
}
