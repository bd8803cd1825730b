#include "names/elf/file.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#include "base/memory.h"
#include "sys/descriptor.h"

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

struct build_id elf_file_build_id(const struct elf_file *file)
{
    const void *bytes = NULL;
    ssize_t size = file->elf ? dwelf_elf_gnu_build_id(file->elf, &bytes) : 0;
    return (struct build_id){.bytes = bytes, .size = MAX(size, 0)};
}
