#include "sys/program.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/text.h"

/* How much of a script's first line the kernel reads. */
#define SCRIPT_LINE_SIZE 256

static int why_not_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

static struct error *cannot_run(const char *name, int number)
{
    errno = number;
    struct error *err = error_from_errno("cannot run %s", name);
    if (number == EACCES)
        return error_hint(err, "make it executable with chmod +x, or name its interpreter first");
    return error_hint(err, "check the path of the program");
}

struct error *program_find(const char *name, char **path)
{
    if (strchr(name, '/')) {
        int number = why_not_runnable(name);
        *path = number ? NULL : string_copy(name);
        return number ? cannot_run(name, number) : NULL;
    }
    const char *variable = getenv("PATH");
    auto_free char *folders = string_copy(variable ? variable : "/bin:/usr/bin");
    bool denied = false;
    for (char *rest = folders, *folder; *name && (folder = strsep(&rest, ":"));) {
        auto_free char *candidate = string_format("%s/%s", *folder ? folder : ".", name);
        int number = why_not_runnable(candidate);
        if (!number) {
            *path = take(candidate);
            return NULL;
        }
        denied |= number == EACCES && access(candidate, F_OK) == 0;
    }
    if (denied)
        return cannot_run(name, EACCES);
    struct error *err = error_new("cannot run %s: not found in PATH", name);
    err->number = ENOENT;
    if (access(name, F_OK) == 0)
        return error_hint(err, "for the file in this folder, write ./%s", name);
    return error_hint(err, "check its spelling, or give its path");
}

char *program_interpreter(const char *path)
{
    char line[SCRIPT_LINE_SIZE + 1] = "";
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || read(fd, line, SCRIPT_LINE_SIZE) < 2 || strncmp(line, "#!", 2) != 0)
        return NULL;
    char *start = line + 2 + strspn(line + 2, " \t");
    start[strcspn(start, " \t\n")] = 0;
    return string_copy(start);
}

/* The kernel lets the programs that such a tracer watches keep their privileges. */
static bool may_trace_all(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective >> CAP_SYS_PTRACE & 1;
}

bool program_is_privileged(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (may_trace_all() || stat(path, &status) ||
        (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) &&
            status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

bool program_is_only_loader(const char *soname)
{
    return text_starts_with(soname, "ld-linux");
}
