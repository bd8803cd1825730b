#include "target/inspect.h"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "sys/descriptor.h"
#include "target/linux/proc.h"
#include "target/process.h"

static void list_ids(const char *folder, id_list *ids)
{
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        int id = (int)strtol(entry->d_name, NULL, 10);
        if (id)
            vector_push(ids, id);
    }
    if (entries)
        closedir(entries);
}

void process_threads(int pid, id_list *tids)
{
    auto_free char *folder = string_format("/proc/%d/task", pid);
    list_ids(folder, tids);
}

void process_list_all(id_list *pids)
{
    list_ids("/proc", pids);
}

static void list_children(int tid, id_list *children)
{
    auto_free char *name = string_format("task/%d/children", tid);
    auto_free char *text = proc_read(tid, name, NULL);
    char *at = text;
    for (int child; at && (child = (int)strtol(at, &at, 10));)
        vector_push(children, child);
}

void process_children(int pid, id_list *children)
{
    auto_vector id_list tids = {0};
    process_threads(pid, &tids);
    vector_each (tid, &tids)
        list_children(*tid, children);
}

bool process_is_like_us(int pid)
{
    auto_free char *path = string_format("/proc/%d/exe", pid);
    struct stat theirs, ours;
    return !stat(path, &theirs) && !stat("/proc/self/exe", &ours) && theirs.st_dev == ours.st_dev &&
           theirs.st_ino == ours.st_ino;
}

int process_newest_child(int tid)
{
    auto_vector id_list children = {0};
    list_children(tid, &children);
    return children.count ? *vector_last(&children) : 0;
}

int process_live_thread(int pid)
{
    if (!process_is_dying(pid))
        return pid;
    auto_vector id_list tids = {0};
    process_threads(pid, &tids);
    vector_each (tid, &tids)
        if (!process_is_dying(*tid))
            return *tid;
    return 0;
}

static size_t find_buffer(int tid, uint64_t address, uint64_t inode)
{
    auto_vector mapping_list mappings = {0};
    auto_free char *text = proc_mappings(tid, &mappings);
    vector_each (mapping, &mappings)
        if ((mapping->start == address || mapping->inode == inode) &&
            strcmp(mapping->path, "/memfd:" SHARED_MEMORY_NAME DELETED_SUFFIX) == 0)
            return mapping->end - mapping->start;
    return 0;
}

size_t process_buffer_size(int tid, uint64_t address)
{
    return find_buffer(tid, address, 0);
}

bool process_has_buffer(int tid, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && find_buffer(tid, 0, status.st_ino);
}

void process_anonymous_code_ends(int tid, address_list *ends)
{
    auto_vector mapping_list mappings = {0};
    auto_free char *text = proc_mappings(tid, &mappings);
    vector_each (mapping, &mappings)
        if (mapping->is_executable && !*mapping->path)
            vector_push(ends, mapping->end);
}

bool process_has_size_limits(int pid)
{
    struct rlimit space = {0}, files = {0};
    prlimit(pid, RLIMIT_AS, NULL, &space);
    prlimit(pid, RLIMIT_FSIZE, NULL, &files);
    return space.rlim_cur != RLIM_INFINITY || files.rlim_cur != RLIM_INFINITY;
}

uint64_t process_cpu_ns(int pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
        return 0;
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}
