"""What this machine permits, found out without fluoro: a test that believed the product's word
that something is missing could never fail. Each probe takes the identity to run as, and gives the
obstacle, or None."""

import ctypes
import os
import struct
import subprocess
from pathlib import Path

# Of perf_event_open(2), on x86-64.
SYS_PERF_EVENT_OPEN = 298
TYPE_SOFTWARE, TYPE_TRACEPOINT = 1, 2
CPU_CLOCK, DUMMY = 0, 9
EXCLUDE_KERNEL, CONTEXT_SWITCH = 1 << 5, 1 << 26
ATTRIBUTES = struct.Struct("<IIQQQQQ64x")

CAP_SYS_ADMIN = 21

TRACEPOINT = "events/raw_syscalls/sys_enter/id"
READ_TRACEPOINT = f"""cat /sys/kernel/tracing/{TRACEPOINT} ||
    cat /sys/kernel/debug/tracing/{TRACEPOINT} ||
    unshare --mount sh -c 'mount -t tracefs none /mnt && cat /mnt/{TRACEPOINT}'"""


def run(identity, *command):
    return subprocess.run(command, capture_output=True, text=True, check=False, **identity)


def perf_event(identity, kind, config, flags=0):
    attributes = ATTRIBUTES.pack(kind, ATTRIBUTES.size, config, 0, 0, 0, flags)
    libc = ctypes.CDLL(None, use_errno=True)
    # An ordinary user may be unable to run this Python, so it is forked.
    child = os.fork()
    if not child:
        if identity:
            os.setuid(identity["user"])
        event = libc.syscall(SYS_PERF_EVENT_OPEN, attributes, *map(ctypes.c_long, (0, -1, -1, 0)))
        os._exit(ctypes.get_errno() if event < 0 else 0)
    error = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return f"perf_event_open: {os.strerror(error)}" if error else None


def context_switches(identity):
    return perf_event(identity, TYPE_SOFTWARE, DUMMY, EXCLUDE_KERNEL | CONTEXT_SWITCH)


def user_samples(identity):
    return perf_event(identity, TYPE_SOFTWARE, CPU_CLOCK, EXCLUDE_KERNEL)


def kernel_samples(identity):
    return perf_event(identity, TYPE_SOFTWARE, CPU_CLOCK)


def system_calls(identity):
    number = run(identity, "sh", "-c", READ_TRACEPOINT).stdout
    if not number:
        return "the tracepoints of system calls are missing, or can't be read"
    return perf_event(identity, TYPE_TRACEPOINT, int(number))


def kernel_addresses(identity):
    found = run(identity, "grep", "--max-count=1", "^0*[1-9a-f].* [tT] ", "/proc/kallsyms").stdout
    return None if found else "/proc/kallsyms is missing, or hides its addresses"


def root(identity):
    return "only root can act as two users" if identity or os.geteuid() else None


def reading_filters(identity):
    status = Path("/proc/self/status").read_text()
    capabilities = int(status.partition("CapEff:")[2].split()[0], 16)
    if identity or not capabilities >> CAP_SYS_ADMIN & 1 or "Seccomp:\t0" not in status:
        return "only root, under no filter of its own, can read a seccomp filter"
    return None


def attaching(identity):
    setting = Path("/proc/sys/kernel/yama/ptrace_scope")
    scope = int(setting.read_text()) if setting.exists() else 0
    return f"kernel.yama.ptrace_scope is {scope}" if scope > (0 if root(identity) else 2) else None


def scheduler_times(identity):
    found = run(identity, "grep", "se.exec_start", "/proc/self/sched").stdout
    return None if found else "this kernel has no /proc/PID/sched"


def namespaces(identity):
    done = run(
        identity, "unshare", "--map-root-user", "--mount", "--net", "--pid", "--fork", "true"
    )
    return f"no user namespaces: {done.stderr.strip()}" if done.returncode else None
