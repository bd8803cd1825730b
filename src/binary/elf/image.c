#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "base/map.h"
#include "binary/elf/tables.h"

/* No address space is larger, and sums of smaller numbers cannot overflow. */
#define ADDRESS_LIMIT (1ULL << 56)
/* Linkers write under ten. The limit keeps every lookup of an address short. */
#define MOST_SEGMENTS 256

static const char go_is_untraceable[] = "Go moves and inspects its own stacks";

struct cursor image_at(const struct image *image, uint64_t address)
{
    vector_each (segment, &image->segments) {
        uint64_t offset = address - segment->address;
        if (offset < segment->file_size)
            return cursor_over(image->bytes + segment->file_offset + offset,
                               segment->file_size - offset);
    }
    return cursor_over(NULL, 0);
}

const char *image_string(const struct image *image, uint64_t offset)
{
    if (!offset || offset >= image->size)
        return "";
    struct cursor rest = cursor_over(image->bytes + offset, image->size - offset);
    return cursor_string(&rest);
}

bool image_has_magic(const void *bytes, size_t size)
{
    return size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0;
}

static struct error *damaged(const char *how)
{
    return error_hint(error_new("the ELF file is damaged: %s", how), "rebuild or reinstall it");
}

static struct error *check_header(const struct image *image, Elf64_Ehdr *header)
{
    static const char only_x86_64[] = "fluoro traces x86-64 Linux programs only";
    struct cursor file = cursor_over(image->bytes, image->size);
    if (!image_has_magic(image->bytes, image->size))
        return error_hint(error_new("it is not an ELF file"), "%s", only_x86_64);
    if (!table_next(&file, header, sizeof *header))
        return damaged("its header is cut short");
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return error_hint(error_new("it is a 32-bit program"), "%s; use a 64-bit build",
                          only_x86_64);
    if (header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_machine != EM_X86_64)
        return error_hint(
            error_new("it is built for another architecture (ELF machine %u)", header->e_machine),
            "%s", only_x86_64);
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return error_hint(error_new("it is neither a program nor a shared library"),
                          "link it first");
    if (header->e_phentsize != sizeof(Elf64_Phdr) || !elf_program_headers(image).at)
        return damaged("its program headers lie outside it");
    return NULL;
}

static void widen(struct range *range, uint64_t start, uint64_t size)
{
    range->start = range->end ? range->start : start;
    range->end = start + size;
}

static struct error *read_segments(struct image *image)
{
    struct cursor all = elf_program_headers(image);
    for (Elf64_Phdr header; table_next(&all, &header, sizeof header);) {
        if (header.p_type != PT_LOAD || !header.p_memsz)
            continue;
        if (header.p_filesz && !elf_file_range(image, header.p_offset, header.p_filesz).at)
            return damaged("it is cut short");
        if (header.p_vaddr >= ADDRESS_LIMIT || header.p_memsz >= ADDRESS_LIMIT ||
            header.p_filesz > header.p_memsz || header.p_vaddr < image->span.end ||
            image->segments.count == MOST_SEGMENTS)
            return damaged("its segments overlap or are impossible");
        struct segment segment = {header.p_vaddr, header.p_offset, header.p_filesz,
                                  header.p_flags & PF_X, header.p_flags & PF_W};
        vector_push(&image->segments, segment);
        widen(&image->span, header.p_vaddr, header.p_memsz);
        if (segment.executable && segment.file_size)
            widen(&image->code_span, segment.address, segment.file_size);
    }
    if (!image->segments.count)
        return damaged("it has nothing to load");
    if (image->code_span.end - image->code_span.start > IMAGE_MOST_CODE)
        return error_new("its code spans more than the limit of 1 GiB");
    return NULL;
}

static void read_notes(struct image *image, struct cursor notes, size_t alignment)
{
    for (Elf64_Nhdr note; table_next(&notes, &note, sizeof note);) {
        size_t name_room = ALIGN_UP(sizeof note + note.n_namesz, alignment) - sizeof note;
        struct cursor name = cursor_slice(&notes, name_room);
        struct cursor value = cursor_slice(&notes, ALIGN_UP((size_t)note.n_descsz, alignment));
        const char *owner = cursor_string(&name);
        if (strcmp(owner, "Go") == 0)
            image->untraceable = go_is_untraceable;
        if (strcmp(owner, "GNU") != 0 || note.n_type != NT_GNU_BUILD_ID || !value.at)
            continue;
        for (size_t i = 0; i < note.n_descsz && 2 * i + 2 < sizeof image->build_id; i++)
            snprintf(image->build_id + 2 * i, 3, "%02x", value.at[i]);
    }
}

static void read_dynamic_strings(struct image *image)
{
    struct cursor strings = elf_dynamic_table(image, DT_STRTAB, DT_STRSZ);
    /* Linkers merge a name into the end of a longer one, so only its end is sure. */
    static const char *const imports[] = {
        "dlopen", "dlmopen", "execl",    "execle", "execlp", "execv",       "execve",
        "execvp", "execvpe", "execveat", "system", "popen",  "posix_spawn", "posix_spawnp"};
    image->may_run_more = !elf_dynamic(image, DT_NEEDED);
    for (size_t i = 0; i < COUNT_OF(imports) && strings.at && !image->may_run_more; i++)
        image->may_run_more =
            memmem(strings.at, cursor_left(&strings), imports[i], strlen(imports[i]) + 1);
    cursor_bytes(&strings, elf_dynamic(image, DT_SONAME));
    image->soname = cursor_string(&strings);
}

struct error *image_parse(const void *bytes, size_t size, struct image *image)
{
    *image = (struct image){.bytes = bytes, .size = size};
    Elf64_Ehdr header = {0};
    struct error *err = check_header(image, &header);
    if (!err)
        err = read_segments(image);
    if (err) {
        image_close(image);
        return err;
    }
    image->fixed_address = header.e_type == ET_EXEC;
    image->is_executable = image->fixed_address || elf_dynamic(image, DT_FLAGS_1) & DF_1_PIE;
    image->entry = header.e_entry;
    read_dynamic_strings(image);
    if (runtimes_include_go(image))
        image->untraceable = go_is_untraceable;

    struct cursor all = elf_program_headers(image);
    for (Elf64_Phdr notes; table_next(&all, &notes, sizeof notes);)
        if (notes.p_type == PT_NOTE)
            read_notes(image, elf_file_range(image, notes.p_offset, notes.p_filesz),
                       notes.p_align == 8 ? 8 : 4);
    return NULL;
}

static uint64_t stamp_of(const struct stat *status)
{
    /* A second change within the file system's tick would leave the same times. */
    const time_t coarsest_tick = 2;
    if (time(NULL) - status->st_ctime <= coarsest_tick)
        return 0;
    const uint64_t parts[] = {status->st_dev,         status->st_ino,          status->st_size,
                              status->st_mtime,       status->st_mtim.tv_nsec, status->st_ctime,
                              status->st_ctim.tv_nsec};
    uint64_t stamp = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        stamp = ((stamp ^ stamp >> 32) + parts[i]) * HASH_SPREAD;
    return stamp;
}

struct error *image_open(int fd, struct image *image)
{
    *image = (struct image){0};
    struct stat status;
    if (fstat(fd, &status))
        return error_from_errno("cannot read it");
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return error_hint(error_new("it is empty or not a regular file"),
                          "name a program or a shared library");
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return error_from_errno("cannot map it");
    struct error *err = image_parse(bytes, status.st_size, image);
    if (err)
        munmap(bytes, status.st_size);
    image->owns_mapping = !err;
    image->stamp = stamp_of(&status);
    return err;
}

void image_close(struct image *image)
{
    if (image->owns_mapping)
        munmap((void *)image->bytes, image->size);
    vector_free(&image->segments);
    *image = (struct image){0};
}
