#include "isa/system_calls.h"

#include <sys/syscall.h>

/* As in agent_on_syscall. */
bool syscall_is_watched(int64_t number)
{
    switch (number) {
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
    case SYS_exit:
    case SYS_exit_group:
    case SYS_execve:
    case SYS_execveat:
    case SYS_rt_sigaction:
    case SYS_rt_sigreturn:
    case SYS_mmap:
    case SYS_mremap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
    case SYS_shmat:
    case SYS_getrlimit:
    case SYS_setrlimit:
    case SYS_prlimit64:
    case SYS_mlockall:
    case SYS_prctl:
    case SYS_arch_prctl:
    case SYS_seccomp:
        return true;
    default:
        return false;
    }
}

bool syscall_returns_from_signal(int64_t number)
{
    return number == SYS_rt_sigreturn;
}
