#include "source/modules/step_selection.h"

#include "names/demangle.h"
#include "names/names.h"
#include "source/modules/selection.h"

static void note_refusal(struct modules *modules, struct module *module, uint32_t function)
{
    const char *symbol =
        names_symbol(module_names(module, modules->progress), module_address_of(module, function));
    auto_free char *name = demangle(symbol ? symbol : "a function");
    notes_add(modules->notes,
              "stepping can't start at %s (%s); give --step a function that calls it", name,
              reason_text(module->plan.functions.items[function].reason));
}

void step_select(struct modules *modules, struct module *module)
{
    if (!modules->filter->stepped || !module->is_traced || !module->plan.functions.count)
        return;
    module->stepped = allocate(module->plan.functions.count, sizeof *module->stepped);
    module_match(module, modules->filter->stepped, modules->progress, filter_wants_function,
                 module->stepped);
    for (uint32_t i = 0; i < module->plan.functions.count; i++) {
        enum function_status status = reason_status(module->plan.functions.items[i].reason);
        module->stepped[i] &= !range_contains(module->own_code, module_address_of(module, i));
        if (module->stepped[i] && status == STATUS_REFUSED) {
            note_refusal(modules, module, i);
        } else if (module->stepped[i] && !module->selected[i]) {
            module->selected[i] = true;
            module->description.traced += status == STATUS_FULL;
            module->description.entry_only += status == STATUS_ENTRY_ONLY;
        }
    }
}
