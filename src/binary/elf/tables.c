#include "binary/elf/tables.h"

static Elf64_Ehdr file_header(const struct image *image)
{
    Elf64_Ehdr header;
    memcpy(&header, image->bytes, sizeof header);
    return header;
}

struct cursor elf_file_range(const struct image *image, uint64_t offset, uint64_t size)
{
    if (offset > image->size || size > image->size - offset)
        return cursor_over(NULL, 0);
    return cursor_over(image->bytes + offset, size);
}

struct cursor elf_program_headers(const struct image *image)
{
    Elf64_Ehdr header = file_header(image);
    return elf_file_range(image, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
}

/* It holds the numbers that are too large for the file's header. Zeroed if there is none. */
static Elf64_Shdr first_section(const struct image *image)
{
    Elf64_Shdr first = {0};
    uint64_t offset = file_header(image).e_shoff;
    struct cursor bytes = elf_file_range(image, offset, offset ? sizeof first : 0);
    table_next(&bytes, &first, sizeof first);
    return first;
}

struct cursor elf_section_headers(const struct image *image)
{
    Elf64_Ehdr header = file_header(image);
    uint64_t count = header.e_shnum ? header.e_shnum : first_section(image).sh_size;
    if (header.e_shentsize != sizeof(Elf64_Shdr) || count > UINT32_MAX)
        count = 0;
    return elf_file_range(image, header.e_shoff, count * sizeof(Elf64_Shdr));
}

bool elf_program_header(const struct image *image, uint32_t type, Elf64_Phdr *header)
{
    for (struct cursor all = elf_program_headers(image); table_next(&all, header, sizeof *header);)
        if (header->p_type == type)
            return true;
    return false;
}

bool elf_section_at(const struct image *image, size_t index, Elf64_Shdr *section)
{
    struct cursor all = elf_section_headers(image);
    cursor_bytes(&all, index * sizeof *section);
    return table_next(&all, section, sizeof *section);
}

const char *elf_section_name(const struct image *image, const Elf64_Shdr *section)
{
    Elf64_Shdr names;
    size_t index = file_header(image).e_shstrndx;
    if (!elf_section_at(image, index == SHN_XINDEX ? first_section(image).sh_link : index, &names))
        return "";
    return image_string(image, names.sh_offset + section->sh_name);
}

bool elf_section_named(const struct image *image, const char *name, Elf64_Shdr *section)
{
    struct cursor all = elf_section_headers(image);
    while (table_next(&all, section, sizeof *section))
        if (strcmp(elf_section_name(image, section), name) == 0)
            return true;
    return false;
}

uint64_t elf_dynamic(const struct image *image, int64_t tag)
{
    Elf64_Phdr header;
    if (!elf_program_header(image, PT_DYNAMIC, &header))
        return 0;
    struct cursor all = elf_file_range(image, header.p_offset, header.p_filesz);
    for (Elf64_Dyn entry; table_next(&all, &entry, sizeof entry) && entry.d_tag != DT_NULL;)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

struct cursor elf_dynamic_table(const struct image *image, int64_t address_tag, int64_t size_tag)
{
    struct cursor rest = image_at(image, elf_dynamic(image, address_tag));
    return cursor_slice(&rest, elf_dynamic(image, size_tag));
}
