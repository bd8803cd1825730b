#include "source/step/code.h"

#include "source/modules/selection.h"

static int by_start(const void *left, const void *right)
{
    const struct step_extent *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* With the functions that the user has pointed out. */
static void find_blocks(struct step_module *home, const struct filter *filter)
{
    const struct module *module = home->module;
    auto_vector VECTOR(uint64_t) entries = {0};
    vector_each (pick, &filter->picks)
        if (module_contains_pick(module, pick))
            vector_push(&entries, pick->address);
    plan_find_blocks(&module->image,
                     &(struct plan_options){.entries = entries.items, .entry_count = entries.count},
                     &home->plan);
    vector_each (block, &home->plan.blocks)
        vector_push(
            &home->extents,
            (struct step_extent){block->address, block->address + block->size, block->function});
    vector_sort(&home->extents, by_start);
}

struct step_module *step_module_of(struct step_code *code, const struct found_mapping *mapping)
{
    struct module *module = NULL;
    auto_error struct error *err =
        mapping->fd < 0
            ? NULL
            : modules_get(code->modules, mapping->tid, mapping->fd, mapping->is_program, &module);
    module = err ? NULL : module;
    const char *name = mapping->system_name ? mapping->system_name : "[generated]";
    vector_each (known, &code->homes)
        if ((*known)->module == module && (module || strcmp((*known)->name, name) == 0))
            return *known;
    struct step_module *home = allocate(1, sizeof *home);
    home->module = module;
    if (module)
        find_blocks(home, code->modules->filter);
    home->name = name;
    return vector_push(&code->homes, home);
}

static struct step_function *add_function(struct step_code *code, struct step_module *home,
                                          uint32_t index, uint64_t address)
{
    struct step_function *function = allocate(1, sizeof *function);
    *function = (struct step_function){.key = STEP_FIRST_KEY + code->functions.count,
                                       .home = home,
                                       .index = index,
                                       .address = address};
    return vector_push(&code->functions, function);
}

/* One whose calls can be traced is one function in the trace, with its blocks. */
static void match_with_calls(struct step_function *function)
{
    const struct module *module = function->home->module;
    uint64_t offset = function->address - module->image.code_span.start;
    size_t index = vector_lower_bound(&module->plan.functions, address, offset), probed;
    if (!module->is_traced || index == module->plan.functions.count ||
        module->plan.functions.items[index].address != offset ||
        reason_status(module->plan.functions.items[index].reason) == STATUS_REFUSED)
        return;
    function->key = module->first_function + index;
    function->is_left_out |=
        module->selected[index] && plan_blocks_of(&module->plan, index, &probed);
}

struct step_function *step_function_at(struct step_code *code, struct step_module *home,
                                       uint64_t address)
{
    uint64_t base = home->module->image.code_span.start, offset = address - base;
    size_t after = vector_lower_bound(&home->extents, start, offset + 1);
    const struct step_extent *extent = after ? &home->extents.items[after - 1] : NULL;
    if (!extent || offset >= extent->end)
        return NULL;
    uint64_t *known = map_insert(&home->functions, extent->function);
    if (!*known) {
        struct step_function *function =
            add_function(code, home, extent->function,
                         base + home->plan.functions.items[extent->function].address);
        function->is_left_out = range_contains(home->module->own_code, address);
        match_with_calls(function);
        *known = (uint64_t)function;
    }
    return (struct step_function *)*known;
}

static bool has_room_for(const struct step_function *function, const struct step_place *place)
{
    for (size_t i = 0; i < place->insn.length; i++) {
        const uint64_t *byte = map_find(&function->bytes, place->address + i);
        if (byte && *byte != place->bytes[i])
            return false;
    }
    return true;
}

/* Code that was rewritten is a new function from the first instruction that differs. */
struct step_function *step_function_for_loose(struct step_code *code, struct step_module *home,
                                              const struct step_place *place,
                                              struct step_function *from)
{
    uint64_t *owner = map_insert(&home->loose, place->address);
    struct step_function *function = from && from->home == home && from->index == NO_INDEX
                                         ? from
                                         : (struct step_function *)*owner;
    if (!function || !has_room_for(function, place))
        function = (struct step_function *)*owner;
    if (!function || !has_room_for(function, place))
        function = add_function(code, home, NO_INDEX, place->address);
    *owner = (uint64_t)function;
    for (size_t i = 0; i < place->insn.length; i++)
        *map_insert(&function->bytes, place->address + i) = place->bytes[i];
    if (insn_is_call(place->insn.kind))
        *map_insert(&home->loose, place->address + place->insn.length) = (uint64_t)function;
    return function;
}

void step_code_free(struct step_code *code)
{
    vector_each (function, &code->functions) {
        map_free(&(*function)->starts);
        map_free(&(*function)->bytes);
        free(*function);
    }
    vector_each (item, &code->homes) {
        struct step_module *home = *item;
        plan_free(&home->plan);
        vector_free(&home->extents);
        map_free(&home->functions);
        map_free(&home->loose);
        free(home);
    }
    vector_free(&code->functions);
    vector_free(&code->homes);
}
