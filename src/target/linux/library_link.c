#include "target/library_link.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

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
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof memory_fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)greeting, sizeof *greeting},
                             .msg_iovlen = 1};
    if (memory_fd >= 0) {
        struct cmsghdr *rights = message.msg_control = control;
        message.msg_controllen = sizeof control;
        *rights = (struct cmsghdr){CMSG_LEN(sizeof memory_fd), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), &memory_fd, sizeof memory_fd);
    }
    if (sendmsg(HOST_SOCKET, &message, MSG_NOSIGNAL) > 0 && memory_fd >= 0)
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
