#include "source/modules/kinds.h"

#include "source/modules/arguments.h"
#include "source/modules/selection.h"
#include "target/inspect.h"

/* Only the counters that are used take memory. The rest take address space, which a program may
 * have a limit on. */
#define COUNTER_ROWS 96
#define FEW_COUNTER_ROWS 6

void kinds_select_timed(struct module *module, struct filter *filter, struct progress *progress)
{
    size_t count = module->plan.functions.count;
    module->kinds = allocate(count, sizeof *module->kinds);
    if (!filter_has(filter, PATTERN_TIMED) || !module->is_traced || module->side == SIDE_RUNTIME)
        return;
    auto_free bool *named = allocate(count, sizeof *named);
    module_match(module, filter, progress, filter_wants_timed, named);
    for (uint32_t i = 0; i < count; i++) {
        if (!named[i] || range_contains(module->own_code, module_address_of(module, i)))
            continue;
        module->selected[i] = true;
        module->kinds[i] = PROBE_KIND_TIMED;
    }
}

bool kinds_may_count_callers(const struct filter *filter)
{
    /* Only their frames tell which calls of the runtime are made beneath a few chosen functions. */
    bool needs_frames = filter->has_libcalls &&
                        (filter_has(filter, PATTERN_ONLY) || filter_has(filter, PATTERN_MODULE));
    return filter->timing != TIMING_ALL && !needs_frames;
}

static enum probe_kind usual_kind(const struct filter *filter, const struct module *module)
{
    if (!kinds_may_count_callers(filter) || module->side == SIDE_RUNTIME)
        return PROBE_KIND_TIMED;
    return filter->timing == TIMING_NONE ? PROBE_KIND_COUNTED : PROBE_KIND_ADAPTIVE;
}

void kinds_choose(const struct modules *modules, struct module *module)
{
    const struct plan *plan = &module->plan;
    enum probe_kind usual = usual_kind(modules->filter, module);
    if (usual == PROBE_KIND_ADAPTIVE) {
        vector_each (block, &plan->blocks)
            module->kinds[block->function] = PROBE_KIND_TIMED;
        for (size_t i = 0; plan->totals.sleds && i < plan->moves.count; i++)
            if (plan->moves.items[i].probes & PROBES_OF_PAYLOAD)
                module->kinds[plan->moves.items[i].function] = PROBE_KIND_TIMED;
    }
    for (uint32_t i = 0; i < plan->functions.count; i++) {
        bool is_timed =
            module->kinds[i] == PROBE_KIND_TIMED || arguments_are_shown(module, i) ||
            (module->stepped && module->stepped[i]) || (module->triggers && module->triggers[i]) ||
            (usual == PROBE_KIND_ADAPTIVE && modules->function_count + i >= MOST_VERDICTS);
        module->kinds[i] = !module->selected[i] ? PROBE_KIND_OFF
                           : is_timed           ? PROBE_KIND_TIMED
                                                : usual;
    }
}

struct counter_layout kinds_lay_out_counters(const struct filter *filter, int pid)
{
    if (filter->timing == TIMING_ALL)
        return (struct counter_layout){0};
    uint32_t places =
        (process_has_size_limits(pid) ? FEW_COUNTER_ROWS : COUNTER_ROWS) * COUNTERS_PER_ROW;
    uint32_t blocks = filter->timing == TIMING_NONE && filter_has_blocks(filter) ? places / 2 : 0;
    return (struct counter_layout){places - blocks, blocks};
}
