/* Waits for the recorder, which may die at any moment. */
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>

#include "agent/agent.h"

/* The recorder wakes a waiting thread; this is for noticing its death. Shorter naps would let
 * hundreds of waiting threads keep it off the processors. */
#define NAP_NS 200000000
#define FIRST_COST_SAMPLES 3

bool recorder_is_gone(void)
{
    const struct shared *shared = shared_memory();
    return shared->closed || (shared->recorder_lock[0] & FUTEX_OWNER_DIED);
}

static void nap(_Atomic uint32_t *word, uint32_t value)
{
    struct timespec limit = {.tv_nsec = NAP_NS};
    kernel_call(SYS_futex, (uint64_t)word, FUTEX_WAIT, value, (uint64_t)&limit, 0, 0);
}

static void ring(_Atomic uint32_t *bell)
{
    ++*bell;
    kernel_call(SYS_futex, (uint64_t)bell, FUTEX_WAKE, 1, 0, 0, 0);
}

void wait_for_recorder(void)
{
    if (!may_call_kernel()) {
        relax();
        return;
    }
    shared_memory()->sleepers = 1;
    ring(&shared_memory()->hungry);
    nap(&shared_memory()->sleepers, 1);
}

bool request(enum request_kind kind, const uint64_t arguments[4])
{
    struct shared *shared = shared_memory();
    const struct slot *slot = current_slot();
    if (recorder_is_gone())
        stop_recording();
    if (!agent_settings.is_recording || slot == &agent_no_slot || !may_call_kernel())
        return false;
    uint64_t all = UINT64_MAX, mask, start = read_cycles();
    kernel_call(SYS_rt_sigprocmask, SIG_BLOCK, (uint64_t)&all, (uint64_t)&mask, sizeof mask, 0, 0);

    uint32_t number = slot - shared->slots;
    struct request *request = &shared->requests[number];
    __builtin_memcpy(request->arguments, arguments, sizeof request->arguments);
    request->settings = (uint64_t)&agent_settings;
    request->kind = kind;
    shared->requesters[number / 64] |= 1ULL << number % 64;
    ring(&shared->doorbell);
    while (request->kind != REQUEST_NONE && !recorder_is_gone())
        nap(&request->kind, kind);

    if (recorder_is_gone())
        stop_recording();
    mark(MARK_PAUSE, read_cycles() - start);
    kernel_call(SYS_rt_sigprocmask, SIG_SETMASK, (uint64_t)&mask, 0, sizeof mask, 0, 0);
    return true;
}

void agent_on_start(void)
{
    request(REQUEST_STARTED, (const uint64_t[4]){0});
    /* A short run takes no other samples. */
    for (int i = 0; i < FIRST_COST_SAMPLES; i++)
        sample_cost();
}
