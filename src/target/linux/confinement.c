#include "target/confinement.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "agent/linux/seccomp.h"
#include "agent/protocol.h"
#include "target/inspect.h"
#include "target/linux/injection.h"
#include "target/linux/proc.h"

#define IS_STRICT (-1)

static const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

/* How many filters the thread has beyond ours, or IS_STRICT. */
static long own_filter_count(int tid)
{
    long mode = proc_status_number(tid, "Seccomp");
    if (mode != SECCOMP_MODE_FILTER)
        return mode == SECCOMP_MODE_STRICT ? IS_STRICT : 0;
    return MAX(proc_status_number(tid, "Seccomp_filters") -
                   proc_status_number(getpid(), "Seccomp_filters"),
               0);
}

/* The kernel tells only root, and only if that has no filter itself. */
static bool read_from_kernel(int tid, long count, struct filter_store *store, uint32_t *confinement)
{
    auto_free struct sock_filter *rules = allocate(BPF_MAXINSNS, sizeof *rules);
    *confinement = UNCONFINED;
    for (long i = 0; i < count; i++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, i, rules);
        if (length < 0)
            return false;
        *confinement = confinement_add(store, *confinement, rules, length);
    }
    return true;
}

/* Its thread register leads to its channel, and that to the filters that the agent has seen. */
static bool read_from_agent(struct tracee *tracee, struct filter_store *store,
                            uint32_t *confinement)
{
    struct channel channel;
    uint64_t at = tracee->registers.gs_base;
    auto_error struct error *err = tracee_read(tracee, at, &channel, sizeof channel);
    if (err || channel.self != at)
        return false;
    err = tracee_read(tracee, channel.shared + offsetof(struct shared, filters), store,
                      sizeof *store);
    *confinement = channel.confinement;
    return !err;
}

/* Where neither tells, we are attaching, and the user has vouched for the filters. */
static uint32_t trusted_filters(struct filter_store *store, long count)
{
    uint32_t confinement = UNCONFINED;
    while (count--)
        confinement = confinement_add(store, confinement, &allow, 1);
    return confinement;
}

static void learn(struct tracee *tracee)
{
    struct known_filters *known = &tracee->filters;
    long count = known->is_learnt ? 0 : own_filter_count(tracee->tid);
    if (!known->is_learnt && count <= 0)
        known->confinement = count == IS_STRICT ? CONFINED_WHOLLY : UNCONFINED;
    known->is_strict |= count == IS_STRICT;
    known->is_learnt = true;
    tracee->may_get_signals |= count; /* the agent may not have been allowed to block them */
    if (count <= 0)
        return;
    if (known->store && confinement_depth(known->store, known->confinement) >= count)
        return;
    bool is_recalled = known->store;
    known->store = known->own_store = allocate(1, sizeof *known->own_store);
    if (read_from_kernel(tracee->tid, count, known->own_store, &known->confinement))
        return;
    if (!is_recalled && !read_from_agent(tracee, known->own_store, &known->confinement))
        known->confinement = trusted_filters(known->own_store, count);
    if (confinement_depth(known->store, known->confinement) < count)
        known->confinement = CONFINED_WHOLLY;
}

bool tracee_may_call(struct tracee *tracee, long number, const uint64_t arguments[6])
{
    learn(tracee);
    struct seccomp_data call = {.nr = (int)number,
                                .arch = AUDIT_ARCH_NATIVE,
                                .instruction_pointer = tracee->gadget + SYSCALL_SIZE};
    memcpy(call.args, arguments, sizeof call.args);
    return confinement_allows(tracee->filters.store, tracee->filters.confinement, &call);
}

bool thread_may_call(int tid, long number, const uint64_t arguments[6])
{
    struct tracee *tracee = tracee_new(tid);
    tracee->is_gone = true; /* so that it isn't let go */
    ptrace(PTRACE_GETREGS, tid, 0, &tracee->registers);
    bool may = tracee_may_call(tracee, number, arguments);
    tracee_release(tracee);
    return may;
}

struct error *forbidden_call(long number)
{
    static const struct {
        long number;
        const char *name;
    } names[] = {{SYS_mmap, "mmap"},
                 {SYS_mprotect, "mprotect"},
                 {SYS_munmap, "munmap"},
                 {SYS_madvise, "madvise"},
                 {SYS_memfd_create, "memfd_create"},
                 {SYS_socketpair, "socketpair"},
                 {SYS_recvmsg, "recvmsg"},
                 {SYS_rt_sigaction, "rt_sigaction"}};
    const char *name = "a system call";
    for (size_t i = 0; i < COUNT_OF(names); i++)
        name = names[i].number == number ? names[i].name : name;
    return error_hint(error_new("its seccomp filter forbids %s, which tracing needs", name),
                      "run fluoro with sudo, or allow that call");
}

bool threads_have_counter(const tracee_list *threads)
{
    vector_each (thread, threads) {
        learn(*thread);
        if ((*thread)->filters.is_strict)
            return false;
    }
    return true;
}

void tracee_recall_confinement(struct tracee *tracee, const struct filter_store *store,
                               uint32_t confinement)
{
    tracee->filters.store = store;
    tracee->filters.confinement = confinement;
}

uint32_t tracee_copy_confinement(struct tracee *tracee, struct filter_store *store)
{
    learn(tracee);
    const struct filter_store *source = tracee->filters.store;
    uint32_t at = tracee->filters.confinement, copy = UNCONFINED;
    if (source == store || at == CONFINED_WHOLLY)
        return at;
    for (union filter_word head; at; at = head.outer) {
        head = filter_head(source, at);
        copy = confinement_add(store, copy, (const void *)&source->words[at], head.length);
    }
    return copy;
}

/* Tried on a child of ours: a mere stop may have a process make a call that its filter forbids. */
static bool may_read_filters(void)
{
    int child = (int)syscall(SYS_clone, 0, 0, 0, 0, 0); /* a fork that sends no signal */
    if (!child) {
        struct sock_fprog filter = {1, (struct sock_filter *)&allow};
        if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
            !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) &&
            !ptrace(PTRACE_TRACEME, 0, 0, 0))
            kill(getpid(), SIGSTOP);
        _exit(0);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, __WALL) < 0 || !WIFSTOPPED(status))
        return false;
    bool may = ptrace(PTRACE_SECCOMP_GET_FILTER, child, 0, NULL) > 0;
    kill(child, SIGKILL);
    waitpid(child, NULL, __WALL);
    return may;
}

struct error *process_check_confinement(int pid, bool is_trusted)
{
    auto_vector id_list tids = {0};
    process_threads(pid, &tids);
    bool has_filter = false, is_strict = false;
    vector_each (tid, &tids) {
        long count = own_filter_count(*tid);
        is_strict |= count == IS_STRICT;
        has_filter |= count > 0;
    }
    if ((!is_strict && (!has_filter || is_trusted)) || may_read_filters())
        return NULL;
    if (is_strict)
        return error_hint(error_new("it is in strict seccomp, which only root can set aside"),
                          "run with sudo, or start it with `fluoro record -- PROGRAM`");
    return error_hint(error_new("it has a seccomp filter, which only root can read, and which "
                                "might kill it for the system calls that tracing adds"),
                      "run with sudo; or add --trust-seccomp if the filter only makes calls fail, "
                      "as those of Docker and Podman do");
}
