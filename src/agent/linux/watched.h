/* The system calls that the agent must see. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Unwinders that find no table for this call recognise it by its bytes. */
#define SYSCALL_SIGNAL_RETURN SYS_rt_sigreturn

static inline bool syscall_is_watched(int64_t number)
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
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_mlockall:
    case SYS_prctl:
    case SYS_arch_prctl:
    case SYS_seccomp:
        return true;
    default:
        return false;
    }
}
