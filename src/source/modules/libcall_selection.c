/* Finds the runtime's public functions, and the names that their callers know them by. */
#include <xxhash.h>

#include "base/text.h"
#include "isa/decode.h"
#include "names/demangle.h"
#include "names/linkage.h"
#include "source/modules/libcall_selection.h"
#include "source/modules/selection.h"
#include "sys/program.h"

struct offer {
    struct linked_name name;
    bool is_imported;
};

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

static uint64_t key_of(const char *name)
{
    return XXH3_64bits(name, strlen(name)) >> 1;
}

static void add_imports(const struct module *module, struct map *imports)
{
    struct linkage *linkage = linkage_open(module->image.bytes, module->image.size);
    auto_vector linked_name_list names = {0};
    linkage_list(linkage, &names);
    vector_each (name, &names)
        if (name->kind == LINK_IMPORT)
            map_insert(imports, key_of(name->symbol));
    linkage_close(linkage);
}

/* Of a function's names: one that the program uses, and then the plainest. */
static int best_first(const void *left, const void *right)
{
    const struct offer *first = left, *second = right;
    const struct linked_name *a = &first->name, *b = &second->name;
    return COMPARE(second->is_imported, first->is_imported) ?: COMPARE(a->is_old, b->is_old) ?: COMPARE(strspn(a->symbol, "_"), strspn(b->symbol, "_")) ?: COMPARE(a->is_weak, b->is_weak) ?: COMPARE(strlen(a->symbol), strlen(b->symbol)) ?: strcmp(a->symbol, b->symbol);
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

/* A resolver returns one of the functions whose address it takes. */
static void add_implementations(struct module *module, const struct linked_name *resolver)
{
    struct cursor code = image_at(&module->image, resolver->address);
    uint64_t size = MIN(resolver->size, cursor_left(&code));
    struct insn insn;
    for (uint64_t at = 0;
         at < size && insn_decode(code.at + at, size - at, resolver->address + at, &insn);
         at += insn.length)
        if (insn.relative_at && !insn.accesses_target)
            add_function(module, insn.target, resolver->symbol);
}

static void add_exports(const struct modules *modules, struct module *module)
{
    struct map imports = {0};
    vector_each (other, &modules->all)
        if ((*other)->is_traced && !(*other)->is_runtime)
            add_imports(*other, &imports);
    struct linkage *linkage = linkage_open(module->image.bytes, module->image.size);
    auto_vector linked_name_list names = {0};
    linkage_list(linkage, &names);
    auto_vector VECTOR(struct offer) offers = {0};
    vector_each (name, &names)
        if (name->kind != LINK_IMPORT)
            vector_push(&offers, (struct offer){*name, map_find(&imports, key_of(name->symbol))});
    vector_sort(&offers, best_first);
    vector_each (offer, &offers) {
        if (offer->name.kind == LINK_RESOLVER)
            add_implementations(module, &offer->name);
        else
            add_function(module, offer->name.address, offer->name.symbol);
    }
    linkage_close(linkage);
    map_free(&imports);
}

void libcalls_select(struct modules *modules, struct module *module)
{
    size_t count = module->plan.functions.count;
    if (module->side != SIDE_RUNTIME || !count)
        return;
    module->libcalls = allocate(count, sizeof *module->libcalls);
    add_exports(modules, module);
    /* Compilers call the loader, for thread-local variables; programs don't. */
    bool is_loader = program_is_only_loader(module->image.soname);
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
