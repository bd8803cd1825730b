#include "names/data_names.h"

#include <limits.h>

static void add(data_name_list *names, uint64_t address, uint64_t size, const char *symbol)
{
    if (symbol && *symbol)
        vector_push(names, (struct data_name){address, MAX(size, 1), symbol});
}

static void read_variables(Elf *elf, Elf_Data *table, const GElf_Shdr *header,
                           data_name_list *names)
{
    GElf_Sym symbol;
    for (int i = 0; i < INT_MAX && gelf_getsym(table, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF)
            add(names, symbol.st_value, symbol.st_size,
                elf_strptr(elf, header->sh_link, symbol.st_name));
}

static void read_imports(Elf *elf, Elf_Data *relocations, const GElf_Shdr *header,
                         data_name_list *names)
{
    GElf_Shdr table_header;
    Elf_Scn *section = elf_getscn(elf, header->sh_link);
    if (!section || !gelf_getshdr(section, &table_header) || table_header.sh_type != SHT_DYNSYM)
        return;
    Elf_Data *table = elf_getdata(section, NULL);
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; i < INT_MAX && gelf_getrela(relocations, i, &relocation); i++)
        if (gelf_getsym(table, (int)GELF_R_SYM(relocation.r_info), &symbol))
            add(names, relocation.r_offset, sizeof(uint64_t),
                elf_strptr(elf, table_header.sh_link, symbol.st_name));
}

/* Of several at one address the largest comes last, and is found: a table, not its first entry. */
static int by_address(const void *left, const void *right)
{
    const struct data_name *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->size, b->size);
}

void data_names_read(const struct elf_file *file, data_name_list *names)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; file->elf && (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            read_variables(file->elf, elf_getdata(section, NULL), &header, names);
        else if (header.sh_type == SHT_RELA)
            read_imports(file->elf, elf_getdata(section, NULL), &header, names);
    }
    vector_sort(names, by_address);
}

const struct data_name *data_name_at(const data_name_list *names, uint64_t address)
{
    size_t after = vector_lower_bound(names, address, address + 1);
    const struct data_name *name = after ? &names->items[after - 1] : NULL;
    return name && address - name->address < name->size ? name : NULL;
}
