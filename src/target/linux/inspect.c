#include "target/inspect.h"

#include <dirent.h>
#include <sys/stat.h>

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

void process_children(int pid, id_list *children)
{
    auto_free char *name = string_format("task/%d/children", pid);
    auto_free char *text = proc_read(pid, name, NULL);
    char *at = text;
    for (int child; at && (child = (int)strtol(at, &at, 10));)
        vector_push(children, child);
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

static uint64_t namespace_of(int pid)
{
    auto_free char *path = string_format("/proc/%d/ns/pid", pid);
    struct stat status;
    return stat(path, &status) ? 0 : status.st_ino;
}

uint64_t process_foreign_namespace(int pid)
{
    uint64_t namespace = namespace_of(pid);
    return namespace == namespace_of(getpid()) ? 0 : namespace;
}

/* The last of the ids that it has in each namespace. */
static int inner_id(int tid)
{
    auto_free char *status = proc_read(tid, "status", NULL);
    return (int)status_last_number(status, "NSpid");
}

static int find_in(int pid, int inner)
{
    auto_vector id_list tids = {0};
    process_threads(pid, &tids);
    /* It is most likely the newest. */
    for (size_t i = tids.count; i--;)
        if (inner_id(tids.items[i]) == inner)
            return tids.items[i];
    return 0;
}

int process_outer_id(uint64_t namespace, int likely, int inner)
{
    int outer = namespace_of(likely) == namespace ? find_in(likely, inner) : 0;
    auto_vector id_list pids = {0};
    if (!outer)
        process_list_all(&pids);
    for (size_t i = pids.count; !outer && i--;)
        if (pids.items[i] != likely && namespace_of(pids.items[i]) == namespace)
            outer = find_in(pids.items[i], inner);
    return outer;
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
