/* The meeting place is a socket with an abstract name, which has no file and takes no data. */
#include "tracy/handover.h"

#include <poll.h>
#include <stdio.h>
#include <sys/un.h>

/* The last run's recorder may still be naming its functions. */
#define HANDOVER_MS 3000
#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

static struct sockaddr_un handover_name(const struct tracy_address *address)
{
    auto_free char *text = tracy_address_text(address);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "fluoro-tracy-%s", text);
    return name;
}

int tracy_handover_open(const struct tracy_address *address)
{
    struct sockaddr_un name = handover_name(address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd < 0 ||
        (bind(fd, (struct sockaddr *)&name, sizeof name) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

int tracy_handover_asker(int fd)
{
    int asker = fd < 0 ? -1 : accept4(fd, NULL, NULL, SOCKET_FLAGS);
    /* One that asked while the recording ran may have given up since. */
    if (asker < 0 || poll(&(struct pollfd){.fd = asker}, 1, 0) == 0)
        return asker;
    close(asker);
    return -1;
}

void tracy_handover_ask(const struct tracy_address *address)
{
    struct sockaddr_un name = handover_name(address);
    auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&name, sizeof name) == 0)
        poll(&(struct pollfd){.fd = fd}, 1, HANDOVER_MS);
}
