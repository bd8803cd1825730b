#include "target/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "sys/descriptor.h"
#include "target/inspect.h"
#include "target/linux/proc.h"

/* From Linux 6.11 on. */
#ifndef NS_GET_PID_FROM_PIDNS
#define NS_GET_PID_FROM_PIDNS _IOR(NSIO, 0x6, int)
#endif

struct error *own_namespace_check(void)
{
    char text[PATH_MAX] = "";
    if (readlink("/proc/self", text, sizeof text - 1) > 0 && strtol(text, NULL, 10) == getpid())
        return NULL;
    return error_hint(error_new("/proc is missing, or is that of another PID namespace"),
                      "mount it, as `unshare --mount-proc` does; or start fluoro outside, and have "
                      "it run the command that makes the sandbox");
}

static uint32_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) ? 0 : status.st_ino;
}

static uint32_t namespace_of(int tid, const char *name)
{
    auto_close int fd = proc_open(tid, name, O_RDONLY);
    return inode_of(fd);
}

uint32_t process_foreign_namespace(int tid)
{
    uint32_t namespace = namespace_of(tid, "ns/pid");
    return namespace == namespace_of(getpid(), "ns/pid") ? 0 : namespace;
}

/* How many levels the process lies below the namespace, or -1 if it is outside. */
static int depth_below(uint32_t namespace, int pid)
{
    int depth = 0;
    for (int fd = proc_open(pid, "ns/pid", O_RDONLY); fd >= 0; depth++) {
        auto_close int level = fd;
        if (inode_of(level) == namespace)
            return depth;
        fd = ioctl(level, NS_GET_PARENT);
    }
    return -1;
}

static int find_thread(int pid, int depth, int inner)
{
    auto_vector id_list tids = {0};
    process_threads(pid, &tids);
    /* It is most likely the newest. */
    for (size_t i = tids.count; i--;) {
        auto_free char *status = proc_read(tids.items[i], "status", NULL);
        if (status_number_from_end(status, "NSpid", depth) == inner)
            return tids.items[i];
    }
    return 0;
}

static int search_for(uint32_t namespace, int neighbour, int inner)
{
    int outer = find_thread(neighbour, 0, inner);
    auto_vector id_list pids = {0};
    if (!outer)
        process_list_all(&pids);
    for (size_t i = pids.count; !outer && i--;) {
        int depth = depth_below(namespace, pids.items[i]);
        outer = depth < 0 ? 0 : find_thread(pids.items[i], depth, inner);
    }
    return outer;
}

int process_outer_id(uint32_t namespace, int neighbour, int inner)
{
    auto_close int fd = proc_open(neighbour, "ns/pid", O_RDONLY);
    if (inode_of(fd) == namespace) {
        int outer = ioctl(fd, NS_GET_PID_FROM_PIDNS, inner);
        if (outer > 0 || errno == ESRCH)
            return MAX(outer, 0);
    }
    return search_for(namespace, neighbour, inner);
}

int process_foreign_root(int tid)
{
    auto_close int root = proc_open(tid, "root", O_PATH);
    auto_free char *path = descriptor_path(root);
    bool is_ours =
        strcmp(path, "/") == 0 && namespace_of(tid, "ns/mnt") == namespace_of(getpid(), "ns/mnt");
    return is_ours || root < 0 ? -1 : fcntl(root, F_DUPFD_CLOEXEC, 0);
}

const char *process_own_path(int tid, const char *path)
{
    auto_close int root = proc_open(tid, "root", O_PATH);
    auto_free char *folder = descriptor_path(root);
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length : NULL;
}
