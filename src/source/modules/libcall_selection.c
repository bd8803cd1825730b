#include "source/modules/libcall_selection.h"

#include "base/text.h"
#include "names/demangle.h"
#include "source/modules/exports.h"
#include "source/modules/selection.h"
#include "sys/program.h"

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

static void add_function(void *context, uint64_t address, const char *symbol)
{
    struct module *module = context;
    uint32_t function;
    auto_error struct error *err = module_function_at(module, address, &function);
    if (err || module->libcalls[function])
        return;
    module->libcalls[function] = LIBCALL_SHOWN;
    *map_insert(&module->hooked, function) = (uint64_t)demangle(symbol);
}

void libcalls_select(struct modules *modules, struct module *module)
{
    size_t count = module->plan.functions.count;
    if (module->side != SIDE_RUNTIME || !count)
        return;
    module->libcalls = allocate(count, sizeof *module->libcalls);
    struct map imports = {0};
    vector_each (other, &modules->all)
        if ((*other)->is_traced && !(*other)->is_runtime)
            exports_add_imports(&(*other)->image, &imports);
    exports_each(&module->image, &imports, add_function, module);
    map_free(&imports);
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
