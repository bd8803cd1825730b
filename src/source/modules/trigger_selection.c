#include "source/modules/trigger_selection.h"

#include "source/modules/selection.h"

void triggers_select(struct modules *modules, struct module *module)
{
    size_t count = module->plan.functions.count;
    if (!modules->filter->triggers.count || !module->is_traced || !count)
        return;
    auto_free bool *matches = allocate(count, sizeof *matches);
    module->triggers = allocate(count, sizeof(const struct trigger *));
    vector_each (trigger, &modules->filter->triggers) {
        module_match(module, trigger->functions, modules->progress, filter_wants_function, matches);
        for (size_t i = 0; i < count; i++) {
            if (!matches[i] || (module->triggers[i] && module->triggers[i]->ns <= trigger->ns))
                continue;
            module->triggers[i] = trigger;
            if (!module->selected[i] ||
                reason_status(module->plan.functions.items[i].reason) == STATUS_REFUSED)
                notes_add(modules->notes, "--trigger '%s' names a function that is not traced",
                          trigger->text);
        }
    }
}
