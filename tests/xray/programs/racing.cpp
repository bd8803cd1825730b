// Two threads patch, unpatch and swap handlers while three others run the sleds. Given a
// number of rounds, only one patches: under LLVM's runtime, each can protect what the other is
// writing.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <xray/xray_interface.h>

#include "sleds.h"

static int rounds = 500;
static _Atomic bool is_over;
static _Atomic long handled, started;

TRACED long leaf(long x)
{
    OPAQUE(x);
    return x + 1;
}

TRACED long tail(long x)
{
    [[clang::musttail]] return leaf(x + 1);
}

LOGGED __attribute__((optnone)) long outer(long x)
{
    __xray_customevent("x", 1);
    return tail(x) + 1;
}

static void on_call(int32_t id, XRayEntryType)
{
    if (!__xray_function_address(id))
        abort();
    handled++;
}

static void *run(void *)
{
    started++;
    for (long x = 0; !is_over; x++)
        if (outer(x) != x + 3)
            abort();
    return nullptr;
}

static void check(XRayPatchingStatus status)
{
    if (status != SUCCESS && status != ONGOING)
        abort();
}

static void *patch(void *)
{
    for (int round = 0; round < rounds || !handled; round++) {
        int32_t id = 1 + round % __xray_max_function_id();
        __xray_set_handler(on_call);
        check(__xray_patch());
        check(__xray_unpatch_function(id));
        check(__xray_unpatch());
        check(__xray_patch_function(id));
        __xray_remove_handler();
    }
    return nullptr;
}

int main(int count, char **arguments)
{
    rounds = count > 1 ? atoi(arguments[1]) : rounds;
    pthread_t runners[3], patcher;
    for (pthread_t &runner : runners)
        pthread_create(&runner, nullptr, run, nullptr);
    while (started < 3)
        sched_yield();
    pthread_create(&patcher, nullptr, patch, nullptr);
    if (count == 1)
        patch(nullptr);
    pthread_join(patcher, nullptr);
    is_over = true;
    for (pthread_t runner : runners)
        pthread_join(runner, nullptr);
    puts("done");
}
