#include "names/elf/symbols.h"

#include <limits.h>

#include "base/sort.h"

/* In .gnu.version, marks a symbol that only programs linked long ago can see. */
enum {
    VERSION_IS_HIDDEN = 0x8000
};

/* What speaks against showing an alias, the gravest in the highest bit. Underscores outweigh
 * weakness, since the C library's `read` is a weak alias of its `__read`. */
enum {
    IS_WEAK = 1 << 0,
    PER_LEADING_UNDERSCORE = 1 << 1,
    UNDERSCORES_COUNTED = 3,
    IS_LOCAL = 1 << 3,
    IS_OLD_VERSION = 1 << 4,
    IS_DERIVED = 1 << 5, /* made up by the compiler: f.cold, f.localalias, f.resolver */
};

struct candidate {
    struct name name;
    unsigned penalty;
};

typedef VECTOR(struct candidate) candidate_list;

static unsigned penalty_of(const GElf_Sym *symbol, const char *text)
{
    size_t underscores = MIN(strspn(text, "_"), UNDERSCORES_COUNTED);
    unsigned penalty = underscores * PER_LEADING_UNDERSCORE;
    if (GELF_ST_BIND(symbol->st_info) == STB_WEAK)
        penalty |= IS_WEAK;
    if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
        penalty |= IS_LOCAL;
    if (strchr(text, '.'))
        penalty |= IS_DERIVED;
    return penalty;
}

static bool is_defined_function(const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF;
}

static struct candidate candidate_of(struct symbols *symbols, const GElf_Sym *symbol,
                                     const char *text, bool is_old_version)
{
    const char *version = strchr(text, '@');
    if (version) {
        is_old_version = version[1] != '@';
        text = vector_push(&symbols->copies, string_format("%.*s", (int)(version - text), text));
    }
    if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        text = vector_push(&symbols->copies, string_format("%s" RESOLVER_SUFFIX, text));
    return (struct candidate){
        .name = {.address = symbol->st_value, .symbol = text},
        .penalty = penalty_of(symbol, text) | (is_old_version ? IS_OLD_VERSION : 0),
    };
}

static void read_table(struct symbols *symbols, const struct elf_file *file, GElf_Word type,
                       candidate_list *candidates)
{
    Elf_Scn *section = elf_file_section_of_type(file, type);
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return;
    Elf_Data *table = elf_getdata(section, NULL);
    Elf_Data *versions = NULL;
    if (type == SHT_DYNSYM)
        versions = elf_getdata(elf_file_section_of_type(file, SHT_GNU_versym), NULL);

    GElf_Sym symbol;
    for (int i = 0; i < INT_MAX && gelf_getsym(table, i, &symbol); i++) {
        if (!is_defined_function(&symbol))
            continue;
        const char *text = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (!text || text[0] == '\0' || text[0] == '@')
            continue;
        GElf_Versym version;
        bool is_old_version = gelf_getversym(versions, i, &version) && version & VERSION_IS_HIDDEN;
        vector_push(candidates, candidate_of(symbols, &symbol, text, is_old_version));
    }
}

static int by_text(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return strcmp(a->name.symbol, b->name.symbol) ?: COMPARE(a->penalty, b->penalty);
}

static int by_merit(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(a->penalty, b->penalty)
               ?: COMPARE(strlen(a->name.symbol), strlen(b->name.symbol))
                      ?: strcmp(a->name.symbol, b->name.symbol);
}

/* `aliases` share an address. A name may be in two tables. */
static void add_aliases(struct symbols *symbols, struct candidate *aliases, size_t count)
{
    size_t distinct = 1;
    qsort(aliases, count, sizeof *aliases, by_text);
    for (size_t i = 1; i < count; i++)
        if (strcmp(aliases[i].name.symbol, aliases[distinct - 1].name.symbol) != 0)
            aliases[distinct++] = aliases[i];
    qsort(aliases, distinct, sizeof *aliases, by_merit);
    for (size_t i = 0; i < distinct; i++)
        vector_push(&symbols->sorted, aliases[i].name);
}

void symbols_read(struct symbols *symbols, const struct elf_file *const *files, size_t count)
{
    auto_vector candidate_list candidates = {0};
    for (size_t i = 0; i < count; i++) {
        read_table(symbols, files[i], SHT_SYMTAB, &candidates);
        read_table(symbols, files[i], SHT_DYNSYM, &candidates);
    }
    vector_sort_by(&candidates, name.address);

    for (size_t first = 0, end = 0; first < candidates.count; first = end) {
        uint64_t address = candidates.items[first].name.address;
        while (end < candidates.count && candidates.items[end].name.address == address)
            end++;
        add_aliases(symbols, &candidates.items[first], end - first);
    }
}

void symbols_free(struct symbols *symbols)
{
    vector_each (copy, &symbols->copies)
        free(*copy);
    vector_free(&symbols->copies);
    vector_free(&symbols->sorted);
}
