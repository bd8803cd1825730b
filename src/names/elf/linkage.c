#include <limits.h>

#include "names/elf/file.h"
#include "names/linkage.h"

/* In .gnu.version. */
#define VERSION_IS_HIDDEN 0x8000

typedef VECTOR(struct data_name) data_name_list;

struct linkage {
    struct elf_file file;
    data_name_list data; /* by address */
    bool has_read_data;
};

struct linkage *linkage_open(const void *bytes, size_t size)
{
    struct linkage *linkage = allocate(1, sizeof *linkage);
    linkage->file = elf_file_borrow(NULL, bytes, size);
    return linkage;
}

void linkage_close(struct linkage *linkage)
{
    if (!linkage)
        return;
    elf_file_close(&linkage->file);
    vector_free(&linkage->data);
    free(linkage);
}

void linkage_list(const struct linkage *linkage, linked_name_list *names)
{
    const struct elf_file *file = &linkage->file;
    Elf_Scn *section = elf_file_section_of_type(file, SHT_DYNSYM);
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return;
    Elf_Data *table = elf_getdata(section, NULL);
    Elf_Data *versions = elf_getdata(elf_file_section_of_type(file, SHT_GNU_versym), NULL);
    GElf_Sym entry;
    for (int i = 0; i < INT_MAX && gelf_getsym(table, i, &entry); i++) {
        const char *symbol = elf_strptr(file->elf, header.sh_link, entry.st_name);
        unsigned type = GELF_ST_TYPE(entry.st_info);
        bool is_import = entry.st_shndx == SHN_UNDEF;
        if (!symbol || !(is_import || type == STT_FUNC || type == STT_GNU_IFUNC))
            continue;
        GElf_Versym version;
        vector_push(names, (struct linked_name){
                               .symbol = symbol,
                               .address = entry.st_value,
                               .size = entry.st_size,
                               .kind = is_import          ? LINK_IMPORT
                                       : type == STT_FUNC ? LINK_FUNCTION
                                                          : LINK_RESOLVER,
                               .is_weak = GELF_ST_BIND(entry.st_info) == STB_WEAK,
                               .is_old = gelf_getversym(versions, i, &version) &&
                                         version & VERSION_IS_HIDDEN,
                           });
    }
}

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

static void read_data(const struct elf_file *file, data_name_list *names)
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

const struct data_name *linkage_data_at(struct linkage *linkage, uint64_t address)
{
    data_name_list *names = &linkage->data;
    if (!linkage->has_read_data)
        read_data(&linkage->file, names);
    linkage->has_read_data = true;
    size_t after = vector_lower_bound(names, address, address + 1);
    const struct data_name *name = after ? &names->items[after - 1] : NULL;
    return name && address - name->address < name->size ? name : NULL;
}

char *linkage_thunk_name(const char *import)
{
    return string_format("%s@plt", import);
}
