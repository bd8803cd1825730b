#include "source/kernel/kcore.h"

#include <elf.h>

#include "base/cursor.h"
#include "target/kernel_files.h"

/* Real kernels have a few dozen. */
#define MOST_HEADER_BYTES (16 << 20)

struct segment_table {
    size_t word; /* 4 or 8 bytes */
    uint64_t offset, entry_size, count;
};

static size_t read_at(int fd, uint64_t offset, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    while (done < size && offset + done <= INT64_MAX) {
        ssize_t got = pread(fd, bytes + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            break;
        done += got;
    }
    return done;
}

/* A count that doesn't fit in the file's header is in the first section's. */
static uint64_t read_large_count(int fd, uint64_t sections, size_t word)
{
    uint64_t field =
        word == sizeof(Elf64_Addr) ? offsetof(Elf64_Shdr, sh_info) : offsetof(Elf32_Shdr, sh_info);
    uint8_t bytes[sizeof(Elf64_Word)];
    struct cursor count = cursor_over(bytes, read_at(fd, sections + field, bytes, sizeof bytes));
    return cursor_unsigned(&count, sizeof bytes);
}

static struct error *find_table(int fd, struct segment_table *table)
{
    uint8_t bytes[sizeof(Elf64_Ehdr)];
    struct cursor header = cursor_over(bytes, read_at(fd, 0, bytes, sizeof bytes));
    const uint8_t *identity = cursor_bytes(&header, EI_NIDENT);
    if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0)
        return error_new("it is no ELF file");
    if (identity[EI_DATA] != ELFDATA2LSB ||
        (identity[EI_CLASS] != ELFCLASS32 && identity[EI_CLASS] != ELFCLASS64))
        return error_new("it is not little-endian, of 32 or 64 bits");
    size_t word = table->word =
        identity[EI_CLASS] == ELFCLASS64 ? sizeof(Elf64_Addr) : sizeof(Elf32_Addr);
    /* The type, the machine, the version and the entry point. */
    cursor_bytes(&header, 2 * sizeof(Elf64_Half) + sizeof(Elf64_Word) + word);
    table->offset = cursor_unsigned(&header, word);
    uint64_t sections = cursor_unsigned(&header, word);
    cursor_bytes(&header, sizeof(Elf64_Word) + sizeof(Elf64_Half)); /* the flags, and its size */
    table->entry_size = cursor_unsigned(&header, sizeof(Elf64_Half));
    table->count = cursor_unsigned(&header, sizeof(Elf64_Half));
    if (table->count == PN_XNUM && sections)
        table->count = read_large_count(fd, sections, word);
    size_t least = word == sizeof(Elf64_Addr) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    if (header.failed || table->entry_size < least)
        return error_new("its header is damaged");
    if (table->count * table->entry_size > MOST_HEADER_BYTES)
        return error_new("its segments' headers take more than %d bytes", MOST_HEADER_BYTES);
    return NULL;
}

static void add_segment(struct kcore *kcore, struct cursor entry, size_t word)
{
    /* With 64 bits, the flags share the type's word. */
    uint32_t type = cursor_unsigned(&entry, word);
    struct kcore_segment segment = {.offset = cursor_unsigned(&entry, word)};
    segment.address = cursor_unsigned(&entry, word);
    cursor_bytes(&entry, word); /* the physical address */
    segment.size = cursor_unsigned(&entry, word);
    bool wraps = segment.address + (segment.size - 1) < segment.address ||
                 segment.offset + segment.size < segment.offset;
    if (type == PT_LOAD && segment.size && !wraps)
        vector_push(&kcore->segments, segment);
}

struct error *kcore_open(int fd, struct kcore *kcore)
{
    *kcore = (struct kcore){.fd = fd};
    struct segment_table table = {0};
    struct error *err = find_table(fd, &table);
    if (err)
        return err;
    size_t size = table.count * table.entry_size;
    auto_free uint8_t *bytes = allocate(size + 1, 1);
    if (read_at(fd, table.offset, bytes, size) != size)
        return error_new("its table of segments is cut short");
    for (struct cursor entries = cursor_over(bytes, size); cursor_left(&entries);)
        add_segment(kcore, cursor_slice(&entries, table.entry_size), table.word);
    return kcore->segments.count ? NULL : error_new("it has no segments");
}

struct error *kcore_open_running(struct kcore *kcore)
{
    *kcore = (struct kcore){.fd = -1};
    struct error *err = kernel_memory_open(&kcore->fd);
    if (err)
        return err;
    err = kcore_open(kcore->fd, kcore);
    return err ? error_hint(error_wrap(err, "cannot read /proc/kcore"),
                            "a container hides it, unless it is privileged")
               : NULL;
}

void kcore_close(struct kcore *kcore)
{
    vector_free(&kcore->segments);
}

static size_t read_in_one_segment(const struct kcore *kcore, uint64_t address, uint8_t *bytes,
                                  size_t size)
{
    vector_each (segment, &kcore->segments) {
        uint64_t into = address - segment->address;
        if (into < segment->size)
            return read_at(kcore->fd, segment->offset + into, bytes,
                           MIN(size, segment->size - into));
    }
    return 0;
}

size_t kcore_read(const struct kcore *kcore, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    for (size_t got = 1; got && done < size && address + done >= address; done += got)
        got = read_in_one_segment(kcore, address + done, bytes + done, size - done);
    return done;
}
