#include "sys/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

char *path_without_deleted(const char *path)
{
    size_t length = strlen(path), suffix = strlen(DELETED_SUFFIX);
    bool is_deleted = length > suffix && strcmp(path + length - suffix, DELETED_SUFFIX) == 0;
    return string_format("%.*s", (int)(length - (is_deleted ? suffix : 0)), path);
}

char *descriptor_alias(int fd)
{
    return string_format("/proc/self/fd/%d", fd);
}

bool pipe_enlarge(int fd, int bytes)
{
    return fcntl(fd, F_SETPIPE_SZ, bytes) >= 0;
}

bool descriptor_send(int socket, int fd, const void *bytes, size_t size)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
    if (fd >= 0) {
        struct cmsghdr *rights = message.msg_control = control;
        message.msg_controllen = sizeof control;
        *rights = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)size;
}

/* The path may come from a damaged file, and name a pipe or a device. To open those has effects. */
int file_open_in(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    auto_close int place = root < 0 ? open(path, O_PATH | O_CLOEXEC)
                                    : (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    struct stat status;
    if (place < 0 || fstat(place, &status))
        return -1;
    auto_free char *alias = descriptor_alias(place);
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? open(alias, O_RDONLY | O_CLOEXEC) : -1;
}

int own_program_open(void)
{
    return open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
}

char *descriptor_path(int fd)
{
    auto_free char *link = descriptor_alias(fd);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path - 1);
    path[MAX(length, 0)] = 0;
    return path_without_deleted(path);
}
