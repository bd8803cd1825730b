#include "wasm/engine_process.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "sys/clock.h"
#include "sys/descriptor.h"
#include "target/children.h"
#include "target/process.h"
#include "target/shared_memory.h"

enum {
    /* Some 10 ms of events, so that the guest doesn't wait while a block is compressed. */
    PIPE_BYTES = 1 << 20,
    /* What has been read of a file is given back to the disk in pieces of this size. */
    FREED_PIECE_BYTES = 16 << 20,
    POLL_MS = 10,
    NAP_MS = 2,
    /* An engine that waits in a system call never gets to act on a signal. */
    GRACE_NS = 500000000,
    MOST_OPEN_FOLDERS = 4,
};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/* Or it would take the place of a standard descriptor that is closed. */
static int above_standard(int fd)
{
    auto_close int old = fd;
    return fcntl(old, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

struct error *engine_process_open(struct engine_process *process, const char *name)
{
    *process = (struct engine_process){
        .stream_fd = -1, .guest_fd = -1, .signal_fd = -1, .is_pipe = name == NULL};
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent == '/' ? parent : "/tmp";
    auto_free char *folder = string_format("%s/fluoro-XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_hint(error_from_errno("cannot make a folder in %s", parent),
                          "set TMPDIR to a folder that you can write to");
    process->folder = take(folder);

    int ends[2];
    if (name) {
        auto_free char *inner = string_format("%s/%s", process->folder, name);
        auto_free char *path = string_format("%s/%s", inner, name);
        if (mkdir(inner, S_IRWXU) == 0)
            process->stream_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    } else if (pipe2(ends, O_CLOEXEC) == 0) {
        process->stream_fd = ends[0];
        process->guest_fd = above_standard(ends[1]);
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        process->is_roomy = pipe_enlarge(ends[0], PIPE_BYTES);
    }
    return process->stream_fd < 0 ? error_from_errno("cannot make a channel for the events") : NULL;
}

/* Writing the trace must fail with an error, not a signal. */
static void take_signals(struct engine_process *process)
{
    sigset_t taken;
    sigemptyset(&taken);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        struct sigaction action;
        if (sigaction(ending_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&taken, ending_signals[i]);
    }
    if (process->keeps_user_signal)
        sigaddset(&taken, SIGUSR1);
    sigaddset(&taken, SIGCHLD);
    sigaddset(&taken, SIGPIPE);
    sigaddset(&taken, SIGXFSZ);
    signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_BLOCK, &taken, &process->original_mask);
    process->signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Or the other end of a pipe wouldn't see the guest close it. */
static void let_go_of_standard_streams(void)
{
    auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
        if (fcntl(fd, F_GETFD) == 0)
            dup2(nothing, fd);
}

struct error *engine_process_start(struct engine_process *process, char *const *words)
{
    take_signals(process);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &process->original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    auto_close int guest_fd = process->guest_fd;
    process->guest_fd = -1;
    if (guest_fd >= 0)
        fcntl(guest_fd, F_SETFD, 0);
    int number = posix_spawn(&process->pid, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    errno = number;
    if (number)
        return error_hint(error_from_errno("cannot run %s", words[0]),
                          "check that it runs without fluoro, or choose another with --engine");
    let_go_of_standard_streams();
    return NULL;
}

static void pass_on(struct engine_process *process, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    process->has_user_signal |= number == SIGUSR1;
    if (number == SIGUSR1 || number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ ||
        process->ending_signal)
        return;
    process->ending_signal = number;
    process->deadline_ns = monotonic_ns() + GRACE_NS;
    /* What the terminal sends, the engine has too. Our runner sends its last words on SIGINT. */
    if (info->ssi_code != SI_KERNEL)
        kill(process->pid, process->is_pipe ? SIGINT : number);
}

static void watch(struct engine_process *process)
{
    struct signalfd_siginfo info;
    while (read(process->signal_fd, &info, sizeof info) == sizeof info)
        pass_on(process, &info);
    if (process->ending_signal && monotonic_ns() > process->deadline_ns)
        kill(process->pid, SIGKILL);
    int status = 0;
    if (waitpid(process->pid, &status, WNOHANG) == 0)
        return;
    process->has_ended = true;
    process->signal = process->ending_signal ?: WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    process->status = process->signal ? STATUS_SIGNALLED + process->signal : WEXITSTATUS(status);
}

static void free_what_is_read(struct engine_process *process)
{
    uint64_t end = ALIGN_DOWN(process->bytes_read, FREED_PIECE_BYTES);
    if (process->is_pipe || end == process->bytes_freed)
        return;
    fallocate(process->stream_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)process->bytes_freed, (off_t)(end - process->bytes_freed));
    process->bytes_freed = end;
}

long engine_process_read(struct engine_process *process, void *bytes, size_t size)
{
    if (!process->has_ended)
        watch(process);
    ssize_t got = read(process->stream_fd, bytes, size);
    if (got > 0) {
        process->bytes_read += got;
        process->is_flowing = true;
        free_what_is_read(process);
        return got;
    }
    if (process->has_ended)
        return -1;
    /* Waking us would cost the guest time at each write, and draw us onto its processor. */
    bool naps = process->is_flowing && process->is_roomy;
    process->is_flowing = false;
    /* A file, or a pipe at its end, is always ready. */
    struct pollfd awaited[] = {{process->signal_fd, POLLIN, 0},
                               {got < 0 && !naps ? process->stream_fd : -1, POLLIN, 0}};
    poll(awaited, COUNT_OF(awaited), naps ? NAP_MS : POLL_MS);
    return 0;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *place)
{
    remove(path);
    return 0;
}

void engine_process_remove_folder(struct engine_process *process)
{
    if (process->folder)
        nftw(process->folder, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(take(process->folder));
}

void engine_process_close(struct engine_process *process)
{
    engine_process_remove_folder(process);
    close_indirect(&process->stream_fd);
    close_indirect(&process->guest_fd);
    if (process->signal_fd < 0)
        return;
    struct signalfd_siginfo late;
    while (read(process->signal_fd, &late, sizeof late) == sizeof late)
        continue;
    close(process->signal_fd);
    pthread_sigmask(SIG_SETMASK, &process->original_mask, NULL);
}
