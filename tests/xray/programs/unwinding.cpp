// Throws from a handler at each kind of sled, then takes a backtrace at every instruction.
#include <signal.h>
#include <stdio.h>
#include <sys/ucontext.h>
#include <unwind.h>
#include <xray/xray_interface.h>

#include "sleds.h"

static const int TRAP_FLAG = 0x100;
static int throws_at = -1, steps, lost_steps;
static volatile bool is_stepping;

TRACED int leaf(int x)
{
    OPAQUE(x);
    return x + 1;
}

TRACED int tail(int x)
{
    [[clang::musttail]] return leaf(x);
}

LOGGED int logged(int x)
{
    return tail(x) + 1;
}

TRACED __attribute__((optnone)) int outer(int x)
{
    __xray_customevent("x", 1);
    __xray_typedevent(1, "x", 1);
    return logged(x);
}

static int (*volatile start)(int) = outer;

static void handle(int kind)
{
    if (kind == throws_at)
        throw kind;
}

__attribute__((noinline)) static void step_through()
{
    is_stepping = true;
    asm volatile("int3");
    start(1);
    is_stepping = false;
}

static void on_step(int, siginfo_t *, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_stepping ? TRAP_FLAG : 0);
    // The compiler's own rules are wrong inside an event's sled.
    if (!is_stepping || _Unwind_FindEnclosingFunction((char *)registers[REG_RIP] + 1) == outer)
        return;

    bool is_found = false;
    _Unwind_Backtrace(
        [](_Unwind_Context *frame, void *found) {
            *(bool *)found |= _Unwind_GetRegionStart(frame) == (uintptr_t)step_through;
            return _URC_NO_REASON;
        },
        &is_found);
    steps++;
    lost_steps += !is_found;
    if (!is_found)
        fprintf(stderr, "lost at %#llx\n", registers[REG_RIP]);
}

int main()
{
    __xray_set_handler([](int32_t, XRayEntryType kind) { handle(kind); });
    __xray_set_customevent_handler([](void *, size_t) { handle(CUSTOM_EVENT); });
    __xray_set_typedevent_handler([](auto, const void *, size_t) { handle(TYPED_EVENT); });
    __xray_patch();
    for (throws_at = ENTRY; throws_at <= TYPED_EVENT; throws_at++) {
        try {
            start(1);
        } catch (int kind) {
            printf("caught %d\n", kind);
        }
    }

    struct sigaction action = {};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, nullptr);
    step_through();
    printf("%s steps, %d lost\n", steps > 100 ? "many" : "few", lost_steps);
}
