#include "sys/descriptor.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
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
