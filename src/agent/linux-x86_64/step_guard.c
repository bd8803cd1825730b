#include "agent/linux/step_guard.h"

#include <sys/syscall.h>

#define TRAP_FLAG 0x100
#define SA_RESTORER 0x04000000

__asm__(".text\n"
        "plain_restorer: mov $15, %eax\n" /* rt_sigreturn */
        "syscall");
extern const char plain_restorer[] __attribute__((visibility("hidden")));

static _Atomic bool is_guarded;

static long exchange_action(const struct kernel_sigaction *action, struct kernel_sigaction *old)
{
    return kernel_call(SYS_rt_sigaction, SIGTRAP, (uint64_t)action, (uint64_t)old,
                       sizeof action->mask, 0, 0);
}

bool guard_steps(void)
{
    struct kernel_sigaction old = {0};
    is_guarded = true;
    return exchange_action(NULL, &old) == 0 &&
           (old.handler != (uint64_t)SIG_DFL ||
            exchange_action(&(struct kernel_sigaction){(uint64_t)on_unhandled_trap,
                                                       SA_SIGINFO | SA_RESTORER,
                                                       (uint64_t)plain_restorer, 0},
                            NULL) == 0);
}

void request_steps(const uint64_t *stack)
{
    if (!recorder_is_gone())
        shared_memory()->unseen_steps +=
            !guard_steps() || !request(REQUEST_STEP, (uint64_t[4]){(uint64_t)stack});
}

/* The flag is in the context only if the program has set it, or if the recorder has died before it
 * could take it out of what a pushf saved or a popf left. */
bool is_stray_step(const siginfo_t *info, const ucontext_t *context)
{
    int code = info->si_code;
    if (shared_memory()->stepped_threads && recorder_is_dead() &&
        (code == TRAP_TRACE || code == TRAP_BRKPT))
        return true;
    return is_guarded &&
           (code == TRAP_HWBKPT ||
            (code == TRAP_TRACE && !(context->uc_mcontext.gregs[REG_EFL] & TRAP_FLAG)));
}

void on_unhandled_trap(int number, siginfo_t *info, ucontext_t *context)
{
    if (is_stray_step(info, context)) {
        context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
        return;
    }
    exchange_action(&(struct kernel_sigaction){0}, NULL);
    kernel_call(SYS_tkill, kernel_call(SYS_gettid, 0, 0, 0, 0, 0, 0), number, 0, 0, 0, 0);
}
