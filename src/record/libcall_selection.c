/* Finds the runtime's public functions, and the names that their callers know them by. */
#include <xxhash.h>

#include "arch/decode.h"
#include "base/text.h"
#include "names/demangle.h"
#include "names/elf_file.h"
#include "record/libcalls.h"
#include "record/selection.h"

#define OLD_VERSION_BIT 0x8000

struct dynamic_symbol {
    const char *name; /* in the image */
    GElf_Sym entry;
    bool is_old, is_imported;
};

typedef VECTOR(struct dynamic_symbol) symbol_list;

enum libcall_side libcalls_side_of(const struct filter *filter, const struct module *module,
                                   bool is_wanted)
{
    if (!filter->has_libcalls)
        return SIDE_NONE;
    return !is_wanted && module->is_runtime && !module->is_program &&
                   !text_starts_with(basename(module->path), "libfluoro")
               ? SIDE_RUNTIME
               : SIDE_CALLER;
}

static struct elf_file read_symbols(const struct module *module, symbol_list *symbols)
{
    struct elf_file file = elf_file_borrow(module->path, module->image.bytes, module->image.size);
    Elf_Scn *table = elf_file_section_of_type(&file, SHT_DYNSYM);
    Elf_Data *entries = elf_getdata(table, NULL);
    Elf_Data *versions = elf_getdata(elf_file_section_of_type(&file, SHT_GNU_versym), NULL);
    GElf_Shdr header;
    struct dynamic_symbol symbol = {0};
    for (int i = 0; gelf_getshdr(table, &header) && gelf_getsym(entries, i, &symbol.entry); i++) {
        GElf_Versym version;
        symbol.name = elf_strptr(file.elf, header.sh_link, symbol.entry.st_name);
        symbol.is_old = gelf_getversym(versions, i, &version) && version & OLD_VERSION_BIT;
        if (symbol.name)
            vector_push(symbols, symbol);
    }
    return file;
}

static uint64_t key_of(const char *name)
{
    return XXH3_64bits(name, strlen(name)) >> 1;
}

static void add_imports(const struct module *module, struct map *imports)
{
    auto_vector symbol_list symbols = {0};
    struct elf_file file = read_symbols(module, &symbols);
    vector_each (symbol, &symbols)
        if (symbol->entry.st_shndx == SHN_UNDEF)
            map_insert(imports, key_of(symbol->name));
    elf_file_close(&file);
}

/* Of a function's names: one that the program uses, and then the plainest. */
static int best_first(const void *left, const void *right)
{
    const struct dynamic_symbol *a = left, *b = right;
    int order[] = {
        COMPARE(b->is_imported, a->is_imported),
        COMPARE(a->is_old, b->is_old),
        COMPARE(strspn(a->name, "_"), strspn(b->name, "_")),
        COMPARE(GELF_ST_BIND(a->entry.st_info), GELF_ST_BIND(b->entry.st_info)),
        COMPARE(strlen(a->name), strlen(b->name)),
    };
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (order[i])
            return order[i];
    return strcmp(a->name, b->name);
}

static void add_function(struct module *module, uint64_t address, const char *symbol)
{
    uint32_t function;
    auto_error struct error *err = module_function_at(module, address, &function);
    if (err || module->libcalls[function])
        return;
    module->libcalls[function] = LIBCALL_SHOWN;
    *map_insert(&module->hooked, function) = (uint64_t)demangle(symbol);
}

/* The symbol of an IFUNC is a resolver, which returns one of the functions whose address it takes.
 */
static void add_implementations(struct module *module, const struct dynamic_symbol *symbol)
{
    struct cursor code = image_at(&module->image, symbol->entry.st_value);
    uint64_t size = MIN(symbol->entry.st_size, cursor_left(&code));
    struct insn insn;
    for (uint64_t at = 0;
         at < size && insn_decode(code.at + at, size - at, symbol->entry.st_value + at, &insn);
         at += insn.length)
        if (insn.relative_at && !insn.accesses_target)
            add_function(module, insn.target, symbol->name);
}

static void add_exports(const struct modules *modules, struct module *module)
{
    struct map imports = {0};
    vector_each (other, &modules->all)
        if ((*other)->is_traced && !(*other)->is_runtime)
            add_imports(*other, &imports);
    auto_vector symbol_list symbols = {0};
    struct elf_file file = read_symbols(module, &symbols);
    vector_each (symbol, &symbols)
        symbol->is_imported = map_find(&imports, key_of(symbol->name));
    vector_sort(&symbols, best_first);
    vector_each (symbol, &symbols) {
        unsigned type = symbol->entry.st_shndx ? GELF_ST_TYPE(symbol->entry.st_info) : STT_NOTYPE;
        if (type == STT_FUNC)
            add_function(module, symbol->entry.st_value, symbol->name);
        else if (type == STT_GNU_IFUNC)
            add_implementations(module, symbol);
    }
    elf_file_close(&file);
    map_free(&imports);
}

void libcalls_select(struct modules *modules, struct module *module)
{
    size_t count = module->plan.functions.count;
    if (module->side != SIDE_RUNTIME || !count)
        return;
    module->libcalls = allocate(count, sizeof *module->libcalls);
    add_exports(modules, module);
    /* Compilers call glibc's loader, for thread-local variables; programs don't. */
    bool is_loader = text_starts_with(module->image.soname, "ld-linux");
    for (uint32_t i = 0; i < count; i++) {
        if (!module->libcalls[i])
            continue;
        char *name = (char *)*map_find(&module->hooked, i);
        if (is_loader || !filter_wants_libcall(modules->filter, &name, 1))
            module->libcalls[i] = LIBCALL_HIDDEN;
        bool is_new = !module->selected[i] && module->libcalls[i] == LIBCALL_SHOWN;
        bool is_full = reason_status(module->plan.functions.items[i].reason) == STATUS_FULL;
        module->description.traced += is_new && is_full;
        module->description.entry_only += is_new && !is_full;
        module->selected[i] = true;
    }
}
