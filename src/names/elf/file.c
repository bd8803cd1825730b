#include "names/elf/file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <zstd.h>

#include "base/buffer.h"
#include "sys/descriptor.h"

/* ELFCOMPRESS_ZSTD, which older headers lack. */
#define COMPRESSED_BY_ZSTD 2
/* The most that zlib can reach, and so what libelf allows. More is damage, or a bomb. */
#define MOST_COMPRESSION_RATIO 1032

static struct elf_file checked(Elf *elf, const char *path, void *owned)
{
    struct elf_file file = {.elf = elf, .path = path ? string_copy(path) : NULL, .owned = owned};
    if (elf_kind(elf) != ELF_K_ELF)
        elf_file_close(&file);
    return file;
}

struct elf_file elf_file_open(int root, const char *path)
{
    auto_close int fd = file_open_in(root, path);
    if (fd < 0)
        return (struct elf_file){0};

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && elf_cntl(elf, ELF_C_FDREAD) < 0) {
        elf_end(elf);
        elf = NULL;
    }
    return checked(elf, path, NULL);
}

struct elf_file elf_file_borrow(const char *path, const void *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    return checked(elf_memory((char *)bytes, size), path, NULL);
}

struct elf_file elf_file_adopt(const char *path, void *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    return checked(elf_memory(bytes, size), path, bytes);
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    free(file->path);
    free(file->owned);
    *file = (struct elf_file){0};
}

/* The section after `section` that has contents, or the first after NULL. */
static Elf_Scn *next_section(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    while ((section = elf_nextscn(file->elf, section)))
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS)
            break;
    return section;
}

static const char *section_name(const struct elf_file *file, const GElf_Shdr *header)
{
    size_t strings;
    if (elf_getshdrstrndx(file->elf, &strings) < 0)
        return "";
    return elf_strptr(file->elf, strings, header->sh_name) ?: "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = next_section(file, section, &header));)
        if (strcmp(section_name(file, &header), name) == 0)
            return section;
    return NULL;
}

Elf_Scn *elf_file_section_of_type(const struct elf_file *file, GElf_Word type)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = next_section(file, section, &header));)
        if (header.sh_type == type)
            return section;
    return NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

bool elf_file_has_compressed_sections(const struct elf_file *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = next_section(file, section, &header));)
        if (header.sh_flags & SHF_COMPRESSED || strstr(section_name(file, &header), ".zdebug"))
            return true;
    return false;
}

static bool is_zstd(Elf_Scn *section, const GElf_Shdr *header, GElf_Chdr *compression)
{
    return header->sh_flags & SHF_COMPRESSED && gelf_getchdr(section, compression) &&
           compression->ch_type == COMPRESSED_BY_ZSTD;
}

bool elf_file_has_zstd_sections(const struct elf_file *file)
{
    GElf_Shdr header;
    GElf_Chdr compression;
    for (Elf_Scn *section = NULL; (section = next_section(file, section, &header));)
        if (is_zstd(section, &header, &compression))
            return true;
    return false;
}

/* Unpacks a section to the end of the copy, and points the header there. */
static bool append_unpacked(buffer *copy, Elf_Scn *section, GElf_Shdr *header, uint64_t size)
{
    const Elf_Data *packed = elf_rawdata(section, NULL);
    if (!packed || packed->d_size < sizeof(Elf64_Chdr) ||
        size / MOST_COMPRESSION_RATIO > packed->d_size)
        return false;
    size_t start = copy->count;
    vector_reserve(copy, start + size);
    if (ZSTD_decompress(copy->items + start, size, (char *)packed->d_buf + sizeof(Elf64_Chdr),
                        packed->d_size - sizeof(Elf64_Chdr)) != size)
        return false;
    copy->count += size;
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header->sh_offset = start;
    header->sh_size = size;
    header->sh_addralign = 1;
    return true;
}

struct elf_file elf_file_copy_for_libdw(const struct elf_file *file)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    const Elf64_Ehdr *start = elf64_getehdr(file->elf);
    if (!bytes || !start)
        return (struct elf_file){0};
    buffer copy = {0};
    buffer_bytes(&copy, bytes, size);
    GElf_Shdr header;
    GElf_Chdr compression;
    for (Elf_Scn *section = NULL; (section = next_section(file, section, &header));) {
        uint64_t place = start->e_shoff + elf_ndxscn(section) * sizeof header;
        if (is_zstd(section, &header, &compression) && place < size &&
            size - place >= sizeof header &&
            append_unpacked(&copy, section, &header, compression.ch_size))
            memcpy(copy.items + place, &header, sizeof header);
    }
    return elf_file_adopt(file->path, copy.items, copy.count);
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
    const void *bytes = NULL;
    ssize_t size = file->elf ? dwelf_elf_gnu_build_id(file->elf, &bytes) : 0;
    return (struct build_id){.bytes = bytes, .size = MAX(size, 0)};
}
