#include "target/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>

#include "base/vector.h"
#include "sys/descriptor.h"
#include "target/linux/proc.h"
#include "target/namespaces.h"

/* A process may have mapped one of our files before it changed its root. */
static int open_as_seen_by(int tid, const char *path)
{
    auto_close int root = process_foreign_root(tid);
    const char *own_path = root < 0 ? NULL : process_own_path(tid, path);
    int fd = own_path ? file_open_in(root, own_path) : -1;
    return fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC);
}

static int open_mapped_at(int pid, uint64_t address)
{
    auto_vector mapping_list mappings = {0};
    auto_free char *text = proc_mappings(pid, &mappings);
    vector_each (mapping, &mappings)
        if (mapping->start == address)
            return open_as_seen_by(pid, mapping->path);
    return -1;
}

int process_open_mapping(int tid, const struct code_mapping *mapping)
{
    if (mapping->is_program)
        return proc_open(tid, "exe", O_RDONLY);
    /* This needs a privilege, but reaches a file that was deleted or replaced. */
    auto_free char *name =
        string_format("map_files/%lx-%lx", mapping->file_start, mapping->file_end);
    int fd = proc_open(tid, name, O_RDONLY);
    return fd >= 0 ? fd : open_as_seen_by(tid, mapping->path);
}

static bool find_file(int tid, uint64_t address, struct found_mapping *found)
{
    code_mapping_list files = {0};
    process_code_mappings(tid, &files);
    vector_each (file, &files)
        if (address >= file->start && address < file->end)
            *found = (struct found_mapping){.start = file->start,
                                            .end = file->end,
                                            .offset = file->file_offset,
                                            .tid = tid,
                                            .fd = process_open_mapping(tid, file),
                                            .is_program = file->is_program};
    code_mappings_free(&files);
    return found->end;
}

bool process_mapping_at(int tid, uint64_t address, struct found_mapping *found)
{
    static const char vdso[] = "[vdso]";
    *found = (struct found_mapping){.fd = -1};
    if (find_file(tid, address, found))
        return true;
    auto_vector mapping_list mappings = {0};
    auto_free char *text = proc_mappings(tid, &mappings);
    vector_each (mapping, &mappings)
        if (address >= mapping->start && address < mapping->end)
            *found = (struct found_mapping){.start = mapping->start,
                                            .end = mapping->end,
                                            .fd = -1,
                                            .system_name =
                                                strcmp(mapping->path, vdso) == 0 ? vdso : NULL};
    return found->end;
}

const void *process_system_code(size_t *size)
{
    struct mapping vdso = proc_mapping_named(getpid(), "[vdso]");
    *size = vdso.end - vdso.start;
    return (const void *)vdso.start;
}

char *process_command(int pid, size_t *size)
{
    return proc_read(pid, "cmdline", size);
}

struct error *process_startup(int pid, struct startup *startup)
{
    *startup = (struct startup){.program_fd = proc_open(pid, "exe", O_RDONLY), .loader_fd = -1};
    if (startup->program_fd < 0)
        return error_hint(error_from_errno("cannot read its file"), "make the program readable");
    size_t size = 0;
    auto_free Elf64_auxv_t *vector = (Elf64_auxv_t *)proc_read(pid, "auxv", &size);
    for (size_t i = 0; i < size / sizeof *vector; i++) {
        if (vector[i].a_type == AT_ENTRY)
            startup->entry = vector[i].a_un.a_val;
        if (vector[i].a_type == AT_BASE)
            startup->loader_bias = vector[i].a_un.a_val;
    }
    if (startup->loader_bias)
        startup->loader_fd = open_mapped_at(pid, startup->loader_bias);
    return NULL;
}

int process_open_descriptor(int tid, int fd)
{
    auto_free char *name = string_format("fd/%d", fd);
    return proc_open(tid, name, O_RDONLY | O_NONBLOCK);
}

/* Reads as much as is mapped. */
static ssize_t read_some(int tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    ssize_t got = process_vm_readv(tid, &here, 1, &there, 1, 0);
    if (got >= 0)
        return got;
    auto_close int memory = proc_open(tid, "mem", O_RDONLY);
    return pread(memory, bytes, size, (off_t)address);
}

bool process_read(int tid, uint64_t address, void *bytes, size_t size)
{
    return read_some(tid, address, bytes, size) == (ssize_t)size;
}

bool process_write(int tid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec here = {(void *)bytes, size}, there = {(void *)address, size};
    return process_vm_writev(tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

char *process_resolve_path(int tid, int folder_fd, uint64_t path)
{
    char text[PATH_MAX];
    ssize_t length = read_some(tid, path, text, sizeof text - 1);
    text[MAX(length, 0)] = 0;
    if (text[0] == '/')
        return string_format("/proc/%d/root%s", tid, text);
    if (folder_fd == AT_FDCWD)
        return string_format("/proc/%d/cwd/%s", tid, text);
    return string_format("/proc/%d/fd/%d%s%s", tid, folder_fd, text[0] ? "/" : "", text);
}

uint64_t process_mapped_bytes(int tid)
{
    return (uint64_t)MAX(proc_status_number(tid, "VmSize"), 0) << 10;
}

bool process_exists(int pid)
{
    return kill(pid, 0) == 0 || errno != ESRCH;
}

bool thread_exists(int pid, int tid)
{
    return tgkill(pid, tid, 0) == 0 || errno != ESRCH;
}

int process_of_thread(int tid)
{
    return (int)proc_status_number(tid, "Tgid");
}

bool process_is_dying(int tid)
{
    return proc_pending_signals(tid) >> (SIGKILL - 1) & 1 || proc_status_number(tid, "VmSize") < 0;
}

void process_thread_name(int tid, char name[THREAD_NAME_SIZE])
{
    char text[THREAD_NAME_SIZE];
    auto_close int fd = proc_open(tid, "comm", O_RDONLY);
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text);
    if (length > 0) {
        text[length - 1] = 0;
        memcpy(name, text, length);
    }
}

bool process_may_gain_privileges(int tid)
{
    return proc_status_number(tid, "NoNewPrivs") <= 0;
}
