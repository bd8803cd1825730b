#include "agent/linux/signals.h"

#include <errno.h>
#include <sys/syscall.h>

#include "agent/linux/step_guard.h"
#include "agent/linux/tasks.h"

#pragma GCC visibility push(hidden)
extern const char agent_handler_thunks[];
#pragma GCC visibility pop

/* An entry never changes, and the kernel alone knows which signal has which. So tasks that share
 * memory and not handlers, as after vfork, can't confuse each other. */
_Atomic uint64_t agent_handlers[MOST_HANDLERS];

static uint64_t thunk_for(uint64_t handler)
{
    for (uint64_t i = 0; i < MOST_HANDLERS; i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&agent_handlers[i], &found, handler) || found == handler)
            return (uint64_t)agent_handler_thunks + i * HANDLER_THUNK_SIZE;
    }
    withdraw(UNTRACED_HANDLERS);
    return handler;
}

static uint64_t handler_of(uint64_t thunk)
{
    uint64_t index = (thunk - (uint64_t)agent_handler_thunks) / HANDLER_THUNK_SIZE;
    return index < MOST_HANDLERS ? agent_handlers[index] : thunk;
}

long sigaction_on_behalf(const uint64_t arguments[6])
{
    uint64_t new_action = arguments[1];
    struct kernel_sigaction wrapped, *old = (struct kernel_sigaction *)arguments[2];
    /* A call that will fail must not use up a thunk. */
    uint32_t number = arguments[0];
    bool is_valid = number - 1 < _NSIG - 1 && number != SIGKILL && number != SIGSTOP &&
                    arguments[3] == sizeof wrapped.mask;
    if (is_valid && is_readable(new_action)) {
        wrapped = *(const struct kernel_sigaction *)new_action;
        if (wrapped.handler != (uint64_t)SIG_DFL && wrapped.handler != (uint64_t)SIG_IGN) {
            wrapped.handler = thunk_for(wrapped.handler);
            new_action = (uint64_t)&wrapped;
        }
    }
    long result =
        program_call(SYS_rt_sigaction, arguments[0], new_action, arguments[2], arguments[3], 0, 0);
    /* The recorder has taken the thunks out, perhaps just before this one went in. */
    if (result == 0 && new_action != arguments[1] &&
        *(volatile bool *)&agent_settings.options.is_left) {
        wrapped.handler = handler_of(wrapped.handler);
        program_call(SYS_rt_sigaction, arguments[0], new_action, 0, arguments[3], 0, 0);
    }
    if (result == 0 && old && old->handler == (uint64_t)on_unhandled_trap)
        *old = (struct kernel_sigaction){0};
    if (result == 0 && old)
        old->handler = handler_of(old->handler);
    return result;
}

void unwrap_handlers(void)
{
    for (int number = 1; number < _NSIG; number++) {
        struct kernel_sigaction action = {0};
        kernel_call(SYS_rt_sigaction, number, 0, (uint64_t)&action, sizeof action.mask);
        if (handler_of(action.handler) == action.handler)
            continue;
        action.handler = handler_of(action.handler);
        kernel_call(SYS_rt_sigaction, number, (uint64_t)&action, 0, sizeof action.mask);
    }
}

static bool is_on_alternate_stack(const ucontext_t *context)
{
    return (uint64_t)context - (uint64_t)context->uc_stack.ss_sp < context->uc_stack.ss_size;
}

struct delivery agent_on_signal(int number, siginfo_t *info, ucontext_t *context, uint32_t index)
{
    bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
                    number == SIGTRAP || number == SIGSYS;
    uint64_t interrupted = context_pc(context);
    bool presented = context_present(context, is_fault);
    block_log_send();
    if (presented && is_fault && (uint64_t)info->si_addr == interrupted)
        info->si_addr = (void *)context_pc(context);

    /* A frame of ours stops unwinders, so it comes between only where we must see the return. */
    bool has_probe = leads_to_stub(((uint64_t *)context)[-1]);
    struct delivery delivery = {agent_handlers[index],
                                !has_probe && (presented || is_on_alternate_stack(context))};
    if (has_probe || delivery.is_called)
        mark_stack(MARK_SIGNAL, context_stack_pointer(context));
    if (number == SIGTRAP && is_stray_step(info, context))
        delivery.handler = (uint64_t)on_unhandled_trap;
    return delivery;
}

void before_signal_return(ucontext_t *context)
{
    mark_stack(MARK_SIGNAL_RETURN, context_stack_pointer(context));
    watch_every_exit();
    current_channel()->where = context_pc(context);
    context_resume(context);
}
