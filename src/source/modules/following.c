#include "source/modules/following.h"

#include "base/text.h"
#include "source/modules/selection.h"
#include "sys/program.h"

bool following_wants_plan(const struct filter *filter, const struct module *module)
{
    return module->is_runtime && !filter->waits_for_hooks &&
           (filter_needs_events(filter) || filter->locates) &&
           !program_is_only_loader(module->image.soname) &&
           !text_starts_with(basename(module->path), "libfluoro");
}

struct follower {
    struct modules *modules;
    struct module *module;
    VECTOR(uint32_t) pending;
    bool *keeps_system; /* by group */
    bool has_reached_pointers;
};

static void reach(struct follower *follower, uint32_t function)
{
    struct module *module = follower->module;
    if (module->followed[function] || module->kinds[function] >= PROBE_KIND_TIMED ||
        follower->keeps_system[module->plan.functions.items[function].group] ||
        range_contains(module->own_code, module_address_of(module, function)))
        return;
    module->followed[function] = true;
    vector_push(&follower->pending, function);
}

static void add_names(struct modules *modules, const struct plan *plan, enum tie_kind least)
{
    for (size_t i = vector_lower_bound(&plan->ties, function, NO_INDEX); i < plan->ties.count; i++)
        if (plan->ties.items[i].kind >= least)
            map_insert(&modules->followed_names, plan->ties.items[i].to);
}

/* That would be most of the runtime. And -x is the way to keep a function's bytes as they are. */
static void reach_by_pointer(struct follower *follower)
{
    const struct module *module = follower->module;
    if (follower->has_reached_pointers || !module->is_traced)
        return;
    follower->has_reached_pointers = true;
    add_names(follower->modules, &module->plan, TIE_POINTED_IMPORT);
    if (filter_has(follower->modules->filter, PATTERN_EXCEPT))
        return;
    for (uint32_t i = 0; i < module->plan.functions.count; i++)
        if (module->plan.functions.items[i].is_pointed_at)
            reach(follower, i);
}

static void take_tie(struct follower *follower, const struct plan_tie *tie)
{
    if (tie->kind == TIE_TO_FUNCTION)
        reach(follower, tie->to);
    else if (tie->kind == TIE_TO_NAME)
        map_insert(&follower->modules->followed_names, tie->to);
    else if (tie->kind == TIE_TO_POINTER)
        reach_by_pointer(follower);
}

static void follow_in(struct modules *modules, struct module *module)
{
    const struct plan *plan = &module->plan;
    /* The runtime's system calls must stay watched in a process that takes the thread register. */
    auto_free bool *keeps_system = allocate(plan->totals.groups, sizeof *keeps_system);
    for (size_t i = 0; !module->is_traced && i < plan->moves.count; i++)
        if (plan->moves.items[i].probes & PROBE_SYSCALL)
            keeps_system[plan->moves.items[i].group] = true;
    struct follower follower = {modules, module, .keeps_system = keeps_system};
    vector_each (tie, &plan->ties) {
        if (tie->function == NO_INDEX)
            break;
        if (module->kinds[tie->function] >= PROBE_KIND_TIMED)
            take_tie(&follower, tie);
        else if (tie->kind == TIE_EXPORT && map_find(&modules->followed_names, tie->to))
            reach(&follower, tie->function);
    }
    while (follower.pending.count) {
        uint32_t function = vector_pop(&follower.pending);
        for (size_t i = vector_lower_bound(&plan->ties, function, function);
             i < plan->ties.count && plan->ties.items[i].function == function; i++)
            take_tie(&follower, &plan->ties.items[i]);
    }
    vector_free(&follower.pending);
}

void following_update(struct modules *modules, struct module *added)
{
    if (modules->filter->waits_for_hooks)
        return;
    /* The sampler must see every call out to the runtime. */
    if (modules->filter->locates && added->is_traced)
        add_names(modules, &added->plan, TIE_IMPORT);
    size_t known = modules->names_followed;
    follow_in(modules, added);
    while (known != modules->followed_names.count) {
        known = modules->followed_names.count;
        /* The stubs of the others may have to be built again, just as they were. */
        vector_each (module, &modules->all)
            if (!(*module)->is_traced || !(*module)->is_installed)
                follow_in(modules, *module);
    }
    modules->names_followed = known;
}
