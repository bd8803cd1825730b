/* Waits for the recorder, which may die at any moment. */
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>

#include "agent/linux/confined.h"

/* In place of a nap that the sandbox forbids: some tens of microseconds. */
#define SPINS_PER_NAP 1000

/* Some 0.4 s: a recorder that merely waits for a processor gets one sooner. */
#define PATIENCE_CYCLES (1ULL << 30)
/* So that a recorder that was frozen along with us has a whole nap to show up in. */
#define LEAST_LOOKS 3
/* Naps grow with the number of threads, whose wakings alone would else starve the recorder. */
#define THREADS_PER_NAP 1024
#define NS_IN_SECOND 1000000000

/* Roughly, for a process that has no clock but the recorder's. */
#define CYCLES_PER_NS 3
#define CYCLES_PER_SPIN 50
static _Atomic uint64_t napped_cycles;

static uint64_t waiting_clock(void)
{
    return agent_settings.options.lacks_counter ? napped_cycles : read_cycles();
}

bool recorder_is_stalled(struct patience *patience)
{
    struct shared *shared = shared_memory();
    uint32_t beat = shared->heartbeat;
    if (!shared->is_impatient || shared->stalled_beat == ~beat)
        return shared->is_impatient;
    if (!patience->looks || patience->beat != beat)
        *patience = (struct patience){.since = waiting_clock(), .beat = beat};
    if (++patience->looks < LEAST_LOOKS || waiting_clock() - patience->since < PATIENCE_CYCLES)
        return false;
    shared->stalled_beat = ~beat;
    return true;
}

bool recorder_is_dead(void)
{
    return !(shared_memory()->recorder_lock[0] & FUTEX_TID_MASK);
}

bool recorder_is_gone(void)
{
    const struct shared *shared = shared_memory();
    return shared->closed || recorder_is_dead() ||
           (agent_settings.options.is_standalone &&
            agent_settings.is_recording != shared->generation);
}

void nap(_Atomic uint32_t *word, uint32_t value, long most_ns)
{
    struct timespec limit = {most_ns / NS_IN_SECOND, most_ns % NS_IN_SECOND};
    struct channel *channel = current_channel();
    channel->napped_at = ~channel->position;
    long result = kernel_call(SYS_futex, (uint64_t)word, FUTEX_WAIT, value, (uint64_t)&limit);
    if (result == -ETIMEDOUT)
        napped_cycles += most_ns * CYCLES_PER_NS;
    if (result != -EPERM)
        return;
    napped_cycles += (uint64_t)SPINS_PER_NAP * CYCLES_PER_SPIN;
    kernel_call(SYS_sched_yield, 0);
    for (unsigned spins = 0; spins < SPINS_PER_NAP && *word == value; spins++)
        relax();
}

void ring(_Atomic uint32_t *bell)
{
    ++*bell;
    if (kernel_call(SYS_futex, (uint64_t)bell, FUTEX_WAKE, 1) == -EPERM)
        shared_memory()->is_unheard = true;
}

uint64_t block_signals(void)
{
    uint64_t all = UINT64_MAX, mask = NOT_BLOCKED;
    if (may_call(SYS_rt_sigprocmask, (uint64_t[6]){SIG_SETMASK, (uint64_t)&mask, 0, sizeof mask}))
        kernel_call(SYS_rt_sigprocmask, SIG_BLOCK, (uint64_t)&all, (uint64_t)&mask, sizeof mask);
    return mask;
}

/* This was judged beforehand: they must not stay blocked. */
void restore_signals(uint64_t mask)
{
    if (mask != NOT_BLOCKED)
        tagged_call(own_call_tag(SYS_rt_sigprocmask), SYS_rt_sigprocmask, SIG_SETMASK,
                    (uint64_t)&mask, 0, sizeof mask, 0, 0);
}

void wait_for_recorder(void)
{
    struct shared *shared = shared_memory();
    uint32_t threads = shared->free_channels.never_used % (MOST_THREADS + 1);
    shared->sleepers = 1;
    ring(&shared->hungry);
    nap(&shared->sleepers, 1, NAP_NS * (1L + threads / THREADS_PER_NAP));
}

bool request(enum request_kind kind, const uint64_t arguments[4])
{
    struct shared *shared = shared_memory();
    struct channel *channel = current_channel();
    if (recorder_is_gone())
        stop_recording();
    if (!agent_settings.is_recording || channel == &agent_no_channel)
        return false;
    uint32_t number = channel - shared->channels;
    struct request *request = &shared->requests[number];
    uint64_t start = read_cycles(), mask = block_signals();
    if (mask == NOT_BLOCKED && request->kind != REQUEST_NONE)
        return false; /* this is a handler, which has interrupted another request */

    channel->confinement = current_confinement(); /* for the calls that the recorder injects */
    __builtin_memcpy(request->arguments, arguments, sizeof request->arguments);
    request->settings = (uint64_t)&agent_settings;
    uint64_t where = atomic_exchange(&channel->where, where_of_pause(start));
    request->kind = kind;
    _Atomic uint64_t *word = &shared->requesters[number / 64];
    const uint64_t bit = 1ULL << number % 64;
    *word |= bit;
    ring(&shared->doorbell);
    bool is_taken_back = false;
    for (struct patience patience = {0}; request->kind != REQUEST_NONE && !recorder_is_gone();) {
        /* The recorder takes a request by clearing its bit, and from then on must find us here. */
        is_taken_back = recorder_is_stalled(&patience) && atomic_fetch_and(word, ~bit) & bit;
        if (is_taken_back)
            request->kind = REQUEST_NONE;
        else
            nap(&request->kind, kind, NAP_NS);
    }

    channel->where = where;
    if (recorder_is_gone())
        stop_recording();
    if (!agent_settings.options.lacks_counter || agent_settings.options.has_coarse_clock)
        mark(MARK_PAUSE, read_cycles() - start);
    restore_signals(mask);
    return !is_taken_back;
}

void agent_on_start(void)
{
    request(REQUEST_STARTED, (const uint64_t[4]){0});
    sample_first_costs();
}
