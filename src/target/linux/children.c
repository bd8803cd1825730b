#include "target/children.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "sys/thread.h"
#include "target/linux/proc.h"
#include "target/linux/witness.h"
#include "target/process.h"
#include "target/shared_memory.h"
#include "target/tracee.h"

#define WAKER_NAP_US 100000

/* The terminal sends its signals to the program too, and it decides what they mean. Writing the
 * trace must fail with an error, not a signal. */
static const int taken_signals[] = {SIGCHLD, SIGINT,  SIGQUIT, SIGTERM, SIGHUP,  SIGUSR1, SIGUSR2,
                                    SIGTSTP, SIGTTIN, SIGTTOU, SIGPIPE, SIGXFSZ, SIGALRM};

struct children {
    _Atomic uint32_t *doorbell;
    sigset_t taken, original_mask;
    struct sigaction original_child_action;
    pthread_t listener;
    struct witness witness; /* the listener's */
    bool is_listening;
    int unreaped;
    atomic_int program; /* 0 once it has ended */
    atomic_bool interrupted, closing, keeps_user_signal, has_user_signal;
    bool was_told_to_end;
    struct progress *_Atomic cancelled; /* or NULL */
};

/* A signal to stop discards a pending SIGCONT, so one that is pending has come since. It has also
 * made the witness forget. */
static bool was_continued(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

static void on_signal(struct children *children, const siginfo_t *info)
{
    int number = info->si_signo, program = children->program;
    bool ends = number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP;
    if (!ends && number != SIGUSR1 && number != SIGUSR2 && number != SIGALRM && number != SIGTSTP)
        return;
    /* What the program sends to its group or its parent is not to come back to it. */
    bool from_terminal = info->si_code == SI_KERNEL && number != SIGALRM &&
                         (number != SIGHUP || getsid(0) != getpid());
    bool from_family = info->si_code == SI_USER && info->si_pid == program;
    bool has_it =
        witness_saw(&children->witness, number) && program && getpgid(program) == getpgrp();
    if (number == SIGTSTP && was_continued())
        return;
    if (number == SIGUSR1 && children->keeps_user_signal && !has_it)
        children->has_user_signal = true;
    else if (program && !from_terminal && !from_family && !has_it)
        kill(program, number);
    if ((number == SIGTERM || number == SIGHUP) && !from_family)
        children->was_told_to_end = true;
    if (ends && !from_family && children->cancelled)
        children->cancelled->is_cancelled = true;
    if (!program && ends)
        children->interrupted = true;
}

static void *listen_for_signals(void *argument)
{
    struct children *children = argument;
    witness_start(&children->witness);
    while (!children->closing) {
        siginfo_t info;
        if (sigwaitinfo(&children->taken, &info) < 0)
            continue;
        on_signal(children, &info);
        bell_ring(children->doorbell);
    }
    witness_stop(&children->witness);
    return NULL;
}

struct children *children_open(_Atomic uint32_t *doorbell)
{
    struct children *children = allocate(1, sizeof *children);
    children->doorbell = doorbell;
    sigemptyset(&children->taken);
    for (size_t i = 0; i < COUNT_OF(taken_signals); i++)
        sigaddset(&children->taken, taken_signals[i]);
    sigset_t blocked = children->taken;
    sigaddset(&blocked, SIGCONT); /* it continues us all the same, and then stays pending */
    sigprocmask(SIG_BLOCK, &blocked, &children->original_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL},
              &children->original_child_action);
    /* Orphans come to us, so that we can wait for them, and Yama still lets us attach. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return children;
}

bool children_close(struct children *children)
{
    children->closing = true;
    if (children->is_listening) {
        pthread_kill(children->listener, SIGCHLD);
        pthread_join(children->listener, NULL);
    }
    bool was_told_to_end = children->was_told_to_end;
    free(children);
    return was_told_to_end;
}

static _Noreturn void become_program(const struct children *children, const char *path,
                                     char *const *arguments, int go, int report)
{
    char byte;
    if (read(go, &byte, 1) != 1)
        _exit(EXIT_FAILURE);
    sigaction(SIGCHLD, &children->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &children->original_mask, NULL);
    execvp(path, arguments);
    int number = errno;
    _exit(write(report, &number, sizeof number) < 0);
}

/* Lets a watched thread go on from a stop that is not for us. */
static void pass_on(int tid, int status)
{
    bool is_event = status >> 16;
    if (is_event && WSTOPSIG(status) != SIGTRAP)
        ptrace(PTRACE_LISTEN, tid, 0, 0);
    else
        ptrace(PTRACE_CONT, tid, 0, is_event ? 0 : WSTOPSIG(status));
}

static struct error *wait_for_exec(int pid, int report, int *failure_status)
{
    int status = 0;
    while (waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status)) {
        if (status >> 8 == EXEC_STOP)
            return NULL;
        pass_on(pid, status);
    }
    *failure_status = STATUS_CANNOT_RUN;
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGSEGV) {
        *failure_status = STATUS_SIGNALLED + WTERMSIG(status);
        return error_new("it was killed before it started");
    }
    int number;
    if (read(report, &number, sizeof number) != sizeof number)
        return error_hint(error_new("it died as the kernel loaded it"),
                          "its file may be damaged; rebuild or reinstall it");
    if (number == ENOENT)
        *failure_status = STATUS_NOT_FOUND;
    errno = number;
    return error_from_errno("exec failed");
}

/* Or the other end of a pipe wouldn't see the program close it. Our own all close on exec. */
static void close_inherited(void)
{
    auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] == '.' || fd == STDERR_FILENO || fcntl(fd, F_GETFD) != 0)
            continue;
        if (fd < STDERR_FILENO)
            dup2(nothing, fd);
        else
            close(fd);
    }
    if (descriptors)
        closedir(descriptors);
}

/* The program may cut short a file that we have mapped, as by rebuilding it. What is gone reads as
 * zeroes. */
static void on_vanished_page(int number, siginfo_t *info, void *context __attribute__((unused)))
{
    void *page = (void *)ALIGN_DOWN((uintptr_t)info->si_addr, PAGE_BYTES);
    if (info->si_code != BUS_ADRERR ||
        mmap(page, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED)
        signal(number, SIG_DFL);
}

struct error *children_launch(struct children *children, const char *path, char *const *arguments,
                              int *pid, int *failure_status)
{
    int go[2], report[2];
    if (pipe2(go, O_CLOEXEC) || pipe2(report, O_CLOEXEC) || (*pid = fork()) < 0)
        return error_from_errno("cannot start a process");
    if (*pid == 0) {
        close(go[1]);
        become_program(children, path, arguments, go[0], report[1]);
    }
    close(go[0]);
    close(report[1]);
    auto_close int reports = report[0];
    struct error *err = tracee_watch(*pid);
    /* If it has been killed already, waiting for it tells how. */
    if (err ? process_is_dying(*pid) : write(go[1], "", 1) != 1)
        error_free(take(err));
    close(go[1]);
    if (err) {
        waitpid(*pid, NULL, __WALL);
        return err;
    }
    err = wait_for_exec(*pid, reports, failure_status);
    if (err)
        return err;
    close_inherited();
    children->program = *pid;
    return children_listen(children);
}

void children_keep_user_signal(struct children *children)
{
    children->keeps_user_signal = true;
}

void children_cancel_with_them(struct children *children, struct progress *progress)
{
    children->cancelled = progress;
}

struct error *children_listen(struct children *children)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_vanished_page, .sa_flags = SA_SIGINFO},
              NULL);
    children->is_listening =
        !pthread_create(&children->listener, NULL, listen_for_signals, children);
    return children->is_listening ? NULL : error_new("cannot start a thread");
}

static void raise_unblocked(int signal)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
}

void die_of_signal(int number)
{
    fflush(NULL);
    /* A limit of 0 would not keep the core from a pipe in core_pattern. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    raise_unblocked(number);
    _exit(STATUS_SIGNALLED + number); /* as the first process of a PID namespace */
}

static bool is_stopped(int pid)
{
    auto_free char *status = proc_read(pid, "status", NULL);
    const char *state = status_field(status, "State");
    return state && tolower(state[strspn(state, " \t")]) == 't';
}

/* Only a parent hears that a process goes on, so while we are stopped another has to look. */
static int start_waker(int program)
{
    int recorder = getpid(), waker = fork();
    if (waker)
        return waker;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "waker");
    close_range(0, ~0U, 0);
    for (; getppid() == recorder; usleep(WAKER_NAP_US))
        if (!is_stopped(program) && is_stopped(recorder))
            kill(recorder, SIGCONT);
    _exit(EXIT_SUCCESS);
}

/* The shell waits for us, so we stop when the terminal stops the program. Whichever of the two is
 * continued, so is the other. */
static void stop_like(int program, int signal)
{
    int waker = start_waker(program);
    raise_unblocked(signal);
    if (waker > 0 && kill(waker, SIGKILL) == 0)
        waitpid(waker, NULL, 0);
    siginfo_t news = {0};
    waitid(P_PID, program, &news, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT | __WALL);
    if (!news.si_pid && was_continued())
        kill(program, SIGCONT);
}

static bool is_job_control(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

struct child_event children_next(struct children *children)
{
    if (atomic_exchange(&children->interrupted, false))
        return (struct child_event){.kind = CHILD_INTERRUPTED};
    if (atomic_exchange(&children->has_user_signal, false))
        return (struct child_event){.kind = CHILD_USER_SIGNAL};
    /* A child stays a zombie until its end has been acted on, so that nobody finds it gone before
     * that. */
    if (children->unreaped)
        waitpid(children->unreaped, NULL, WNOHANG | __WALL);
    children->unreaped = 0;
    for (;;) {
        siginfo_t info = {0};
        /* Without __WALL, this sees the threads that we watch, but not the witness. */
        if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT))
            return (struct child_event){.kind = CHILD_NONE_LEFT};
        int pid = info.si_pid, status = info.si_status;
        if (!pid)
            return (struct child_event){.kind = CHILD_NOTHING};
        /* A signal is left with its thread; see stepper_collect. */
        if ((info.si_code == CLD_TRAPPED && status >= NSIG) || info.si_code == CLD_STOPPED)
            waitid(P_PID, pid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
        if (info.si_code == CLD_TRAPPED && status == EXEC_STOP)
            return (struct child_event){.kind = CHILD_EXECED, .pid = pid};
        if (info.si_code == CLD_TRAPPED) {
            if (status >> 8 && pid == children->program && is_job_control((uint8_t)status))
                stop_like(pid, (uint8_t)status);
            return (struct child_event){.kind = CHILD_TRAPPED, .pid = pid, .status = status};
        }
        if (info.si_code == CLD_STOPPED) {
            if (pid == children->program && is_job_control(status))
                stop_like(pid, status);
        } else {
            if (pid == children->program)
                children->program = 0;
            children->unreaped = pid;
            int signal = info.si_code == CLD_EXITED ? 0 : status;
            return (struct child_event){CHILD_ENDED, pid,
                                        signal ? STATUS_SIGNALLED + signal : status, signal};
        }
    }
}

void children_pass_on(struct child_event event)
{
    pass_on(event.pid, W_STOPCODE(event.status));
}

void children_let_go(struct child_event event)
{
    ptrace(PTRACE_DETACH, event.pid, 0, event.status >> 8 ? 0 : event.status);
}

void children_abort(struct children *children)
{
    int program = atomic_exchange(&children->program, 0), status = 0;
    if (program && kill(program, SIGKILL) == 0)
        while (waitpid(program, &status, __WALL) == program && WIFSTOPPED(status))
            continue;
}
