/* Finds the code of a process's modules. A program that has moved some to huge pages has left a
 * mapping with no file, or with another one. The module's data, which follows, tells whose it is.
 */
#include <elf.h>
#include <fcntl.h>

#include "sys/descriptor.h"
#include "target/linux/proc.h"
#include "target/process.h"

/* Linkers write about a dozen. */
#define MOST_SEGMENTS 64

struct layout {
    uint64_t entry;
    size_t count;
    Elf64_Phdr segments[MOST_SEGMENTS];
};

static void read_layout(int tid, const struct code_mapping *mapping, struct layout *layout)
{
    auto_close int fd = process_open_mapping(tid, mapping);
    Elf64_Ehdr header;
    layout->count = layout->entry = 0;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    ssize_t size = pread(fd, layout->segments, sizeof layout->segments, (off_t)header.e_phoff);
    layout->count = MIN(header.e_phnum, MAX(size, 0) / sizeof *layout->segments);
    layout->entry = header.e_entry;
}

/* Narrows it to the module's code, if it holds any with this load bias. */
static bool take_code(const struct layout *layout, uint64_t bias, struct code_mapping *copy)
{
    for (const Elf64_Phdr *code = layout->segments; code < layout->segments + layout->count;
         code++) {
        uint64_t start = MAX(copy->start, ALIGN_DOWN(code->p_vaddr + bias, PAGE_BYTES));
        uint64_t end = MIN(copy->end, ALIGN_UP(code->p_vaddr + bias + code->p_filesz, PAGE_BYTES));
        if (code->p_type != PT_LOAD || !(code->p_flags & PF_X) || start >= end)
            continue;
        copy->start = start;
        copy->end = end;
        copy->file_offset = start - bias - code->p_vaddr + code->p_offset;
        return copy->is_copy = true;
    }
    return false;
}

/* Two segments may share a page of the file, so each is tried. */
static bool is_code_before(int tid, const struct mapping *data, struct code_mapping *copy)
{
    struct layout layout;
    read_layout(tid, copy, &layout);
    for (const Elf64_Phdr *own = layout.segments; own < layout.segments + layout.count; own++)
        if (own->p_type == PT_LOAD && !(own->p_flags & PF_X) &&
            ALIGN_DOWN(own->p_offset, PAGE_BYTES) <= data->file_offset &&
            data->file_offset < own->p_offset + own->p_filesz &&
            take_code(&layout, data->start - data->file_offset - (own->p_vaddr - own->p_offset),
                      copy))
            return true;
    return false;
}

/* Of `mapping`, as a part of the file that `file` maps. The path is not its own yet. */
static struct code_mapping code_of(const struct mapping *mapping, const struct mapping *file,
                                   const char *program)
{
    auto_free char *path = path_without_deleted(file->path);
    return (struct code_mapping){.start = mapping->start,
                                 .end = mapping->end,
                                 .file_offset = mapping->file_offset,
                                 .path = (char *)file->path,
                                 .is_program = strcmp(path, program) == 0,
                                 .file_start = file->start,
                                 .file_end = file->end};
}

/* For a program that has moved its data too. Returns its load bias. */
static uint64_t find_program(int tid, struct layout *layout)
{
    struct startup startup;
    error_free(process_startup(tid, &startup));
    close_indirect(&startup.program_fd);
    close_indirect(&startup.loader_fd);
    read_layout(tid, &(struct code_mapping){.is_program = true}, layout);
    layout->count = startup.entry ? layout->count : 0;
    return startup.entry - layout->entry;
}

static bool is_data(const struct mapping *mapping)
{
    return mapping->path[0] == '/' && mapping->is_readable && !mapping->is_executable;
}

void process_code_mappings(int tid, code_mapping_list *out)
{
    auto_vector mapping_list mappings = {0};
    auto_free char *text = proc_mappings(tid, &mappings);
    auto_close int program_fd = proc_open(tid, "exe", O_PATH);
    auto_free char *program = descriptor_path(program_fd);
    const struct mapping *data = mappings.items, *end = mappings.items + mappings.count;
    struct layout layout = {0};
    uint64_t program_bias = 0, last_inode = 0;
    bool has_program = false;
    vector_each (mapping, &mappings)
        has_program =
            has_program || (is_data(mapping) && code_of(mapping, mapping, program).is_program);
    if (!has_program)
        program_bias = find_program(tid, &layout);
    vector_each (mapping, &mappings) {
        last_inode = is_data(mapping) ? mapping->inode : last_inode;
        if (!mapping->is_executable)
            continue;
        while (data < end && (data < mapping || !is_data(data)))
            data++;
        struct code_mapping own = code_of(mapping, mapping, program);
        struct code_mapping of_data = code_of(mapping, data < end ? data : mapping, program);
        struct code_mapping of_program = {own.start, own.end, .path = program, .is_program = true};
        bool is_amid_module = data < end && data->inode != mapping->inode &&
                              (data->file_offset || data->inode == last_inode);
        if (!own.is_program && take_code(&layout, program_bias, &of_program))
            own = of_program;
        else if (is_amid_module && is_code_before(tid, data, &of_data))
            own = of_data;
        else if (mapping->path[0] != '/')
            continue;
        own.path = string_copy(own.path);
        vector_push(out, own);
    }
}

void code_mappings_free(code_mapping_list *mappings)
{
    vector_each (mapping, mappings)
        free(mapping->path);
    vector_free(mappings);
}
