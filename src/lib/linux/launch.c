/* Finds the fluoro program, and starts it as this process's host. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/library.h"
#include "lib/linux/link.h"

#define STACK_SIZE 65536
#define HIGH_DESCRIPTOR 200

/* Where fluoro was built, up to a newline. Installing writes over it. */
__attribute__((section("fluoro_recorder"), used)) static char known_path[PATH_MAX] =
    FLUORO_RECORDER_PATH "\n";

struct launch {
    char path[PATH_MAX];
    char **environment;
    int socket, error;
    _Alignas(16) char stacks[2][STACK_SIZE];
};

static bool try_path(char path[PATH_MAX], const char *start, size_t length, const char *rest)
{
    return snprintf(path, PATH_MAX, "%.*s%s", (int)length, start, rest) < PATH_MAX &&
           path[0] == '/' && access(path, X_OK) == 0;
}

static bool find_recorder(char path[PATH_MAX])
{
    const char *given = secure_getenv("FLUORO_RECORDER"), *folders = secure_getenv("PATH");
    if (given && *given)
        return realpath(given, path) && access(path, X_OK) == 0;
    if (try_path(path, known_path, strcspn(known_path, "\n"), ""))
        return true;
    Dl_info self;
    const char *slash = dladdr(known_path, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (slash && folders &&
        try_path(path, self.dli_fname, slash - self.dli_fname, "/../bin/fluoro"))
        return true;
    for (size_t length; folders && *folders; folders += length + !!folders[length]) {
        length = strcspn(folders, ":");
        if (try_path(path, folders, length, "/fluoro"))
            return true;
    }
    return false;
}

/* A preloaded library that starts a recording would start one in the recorder too. */
static char **environment_for_host(void)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **environment = calloc(count + 1, sizeof *environment);
    for (size_t i = 0; environment && i < count; i++)
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            environment[kept++] = environ[i];
    return environment;
}

static int become_host(void *argument)
{
    struct launch *launch = argument;
    const char *words[] = {"fluoro", HOST_COMMAND, NULL};
    syscall(SYS_dup2, launch->socket, HOST_SOCKET);
    syscall(SYS_fcntl, HOST_SOCKET, F_SETFD, 0);
    syscall(SYS_execve, launch->path, words, launch->environment);
    launch->error = errno;
    return 1;
}

/* The host's parent, which ends at once and without a signal. So the program has no child to find.
 */
static int start_and_leave(void *argument)
{
    struct launch *launch = argument;
    if (clone(become_host, launch->stacks[1] + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD,
              launch) < 0)
        launch->error = errno;
    return 0;
}

static int spawn(struct launch *launch)
{
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    int parent =
        clone(start_and_leave, launch->stacks[0] + STACK_SIZE, CLONE_VM | CLONE_VFORK, launch);
    if (parent < 0)
        launch->error = errno;
    else
        waitpid(parent, NULL, __WALL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = launch->error;
    return errno ? fail(errno, "cannot start the recorder %s: %m", launch->path) : 0;
}

/* Out of the way of the numbers that the program expects to get, a closed stdin's among them. */
static int moved_high(int fd)
{
    int high = fcntl(fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    high = high < 0 ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : high;
    if (high >= 0)
        close(fd);
    return high < 0 ? fd : high;
}

static int connect_and_spawn(struct launch *launch, int *socket)
{
    int ends[2];
    if (!find_recorder(launch->path))
        return fail(ENOENT, "cannot find the program fluoro, which records for the library; put it "
                            "on the PATH, or set FLUORO_RECORDER to its path");
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return fail(errno, "cannot make a socket for the recorder: %m");
    launch->socket = ends[1];
    int result = spawn(launch);
    close(ends[1]);
    if (result)
        close(ends[0]);
    *socket = result ? -1 : moved_high(ends[0]);
    return result;
}

int host_launch(int *socket)
{
    struct launch *launch = calloc(1, sizeof *launch);
    char **environment = environment_for_host();
    if (launch)
        launch->environment = environment;
    int result = launch && environment ? connect_and_spawn(launch, socket)
                                       : fail(ENOMEM, "no memory is left to start the recorder");
    free(environment);
    free(launch);
    return result;
}
