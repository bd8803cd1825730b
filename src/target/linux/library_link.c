#include "target/library_link.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "sys/descriptor.h"

struct error *library_link_open(int *pid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(HOST_SOCKET, SOL_SOCKET, SO_PEERCRED, &peer, &size))
        return error_hint(error_new("only libfluoro runs this command"), "see `fluoro --help`");
    *pid = peer.pid;
    setsid();
    closefrom(HOST_SOCKET + 1);
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < HOST_SOCKET; fd++)
        dup2(nothing, fd);
    closefrom(HOST_SOCKET + 1);

    /* Writing the trace must fail with an error, not a signal. */
    signal(SIGCHLD, SIG_DFL);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    return chdir("/") ? error_from_errno("cannot leave the program's folder") : NULL;
}

void library_link_greet(const struct greeting *greeting, int memory_fd, const void *code,
                        size_t size)
{
    if (descriptor_send(HOST_SOCKET, memory_fd, greeting, sizeof *greeting) && memory_fd >= 0)
        send(HOST_SOCKET, code, size, MSG_NOSIGNAL);
}

bool library_link_is_closed(void)
{
    struct pollfd link = {.fd = HOST_SOCKET};
    return poll(&link, 1, 0) > 0;
}

void library_link_reap(void)
{
    while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
        continue;
}
