#include "binary/own_code.h"

#include "binary/elf/tables.h"

struct range image_own_code(const struct image *image)
{
    Elf64_Shdr section;
    if (!elf_section_named(image, "fluoro_code", &section))
        return (struct range){0};
    return (struct range){section.sh_addr, section.sh_addr + section.sh_size};
}
