#include "target/linux/proc.h"

#include <fcntl.h>

#include "base/buffer.h"

#define READ_SIZE 16384

int proc_open(int tid, const char *name, int flags)
{
    auto_free char *path = string_format("/proc/%d/%s", tid, name);
    return open(path, flags | O_CLOEXEC);
}

char *read_small_file(const char *path, size_t *size)
{
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    buffer text = {0};
    for (ssize_t got = 1; got > 0; text.count += MAX(got, 0)) {
        vector_reserve(&text, text.count + READ_SIZE);
        got = read(fd, text.items + text.count, READ_SIZE);
    }
    if (size)
        *size = text.count;
    vector_push(&text, 0);
    return (char *)text.items;
}

char *proc_read(int tid, const char *name, size_t *size)
{
    auto_free char *path = string_format("/proc/%d/%s", tid, name);
    return read_small_file(path, size);
}

long proc_status_number(int tid, const char *field)
{
    auto_free char *status = proc_read(tid, "status", NULL);
    const char *value = status_field(status, field);
    return value ? strtol(value, NULL, 10) : -1;
}

uint64_t proc_pending_signals(int tid)
{
    return proc_status_bits(tid, "ShdPnd");
}

uint64_t proc_status_bits(int tid, const char *field)
{
    auto_free char *status = proc_read(tid, "status", NULL);
    const char *value = status_field(status, field);
    return value ? strtoull(value, NULL, 16) : 0;
}

char *proc_mappings(int tid, mapping_list *mappings)
{
    char *text = proc_read(tid, "maps", NULL);
    parse_mappings(text, mappings);
    return text;
}

struct mapping proc_mapping_named(int tid, const char *name)
{
    auto_vector mapping_list mappings = {0};
    auto_free char *text = proc_mappings(tid, &mappings);
    vector_each (mapping, &mappings)
        if (strcmp(mapping->path, name) == 0)
            return (struct mapping){.start = mapping->start, .end = mapping->end, .path = name};
    return (struct mapping){0};
}
