#include "source/modules/arguments.h"

#include "names/names.h"
#include "source/modules/argument_spec.h"
#include "source/modules/selection.h"

bool arguments_are_shown(const struct module *module, uint32_t function)
{
    return module->arguments && function < module->arguments->count &&
           module->arguments->calls[function];
}

/* Returns one more than its offset. */
static uint32_t add_recipe(buffer *bytes, uint64_t label, const value_list *values)
{
    struct recipe recipe = {.label = label, .size = sizeof(uint64_t)};
    size_t start = bytes->count;
    vector_resize(bytes, start + sizeof recipe);
    vector_each (value, values) {
        if (value->fetch.place == PLACE_NONE)
            continue;
        recipe.count++;
        recipe.size += 1 + sizeof(uint64_t) + sizeof(int16_t) + value->fetch.most;
        buffer_bytes(bytes, &value->fetch, sizeof value->fetch);
    }
    memcpy(bytes->items + start, &recipe, sizeof recipe);
    return start + 1;
}

static void add_call(struct module_arguments *arguments, uint32_t module, uint32_t function,
                     const struct prototype *prototype, bool shows_arguments)
{
    struct shown_call *call = arguments->calls[function] = allocate(1, sizeof *call);
    arguments_place(prototype, call);
    buffer *bytes = &arguments->recipes.bytes;
    uint32_t *places = arguments->recipes.places[function];
    uint64_t label = (uint64_t)module << 32 | function << MOMENT_BITS;
    if (shows_arguments)
        places[MOMENT_ENTRY] = add_recipe(bytes, label | MOMENT_ENTRY, &call->arguments);
    if (!call->result.count)
        return;
    places[MOMENT_RETURN] = add_recipe(bytes, label | MOMENT_RETURN, &call->result);
    places[MOMENT_TAIL_CALL] = add_recipe(bytes, label | MOMENT_TAIL_CALL, &(value_list){0});
}

/* GCC names so the copies of a function whose parameters it has changed. */
static bool is_altered_copy(const char *symbol)
{
    return symbol &&
           (strstr(symbol, ".isra") || strstr(symbol, ".constprop") || strstr(symbol, ".part"));
}

static bool apply(struct modules *modules, struct module *module, uint32_t function,
                  const struct argument_spec *spec)
{
    struct prototype found = {0};
    struct names *names = module_names(module, modules->progress);
    uint64_t address = module_address_of(module, function);
    if (!spec->has_types && !names_prototype(names, address, &found))
        return false;
    const char *symbol = names_symbol(names, address);
    found.has_own_convention |= is_altered_copy(symbol);
    if (spec->has_types && is_altered_copy(symbol))
        notes_add(modules->notes, "--args: the compiler may have changed the arguments of %s",
                  symbol);
    if (!module->arguments) {
        size_t count = module->plan.functions.count;
        module->arguments = allocate(1, sizeof *module->arguments);
        module->arguments->count = count;
        module->arguments->calls = allocate(count, sizeof(struct shown_call *));
        module->arguments->recipes.places = allocate(count, sizeof(uint32_t[MOMENT_COUNT]));
    }
    if (!arguments_are_shown(module, function))
        add_call(module->arguments, modules->all.count, function,
                 spec->has_types ? &spec->prototype : &found, argument_spec_shows_arguments(spec));
    prototype_free(&found);
    return true;
}

void arguments_select(struct modules *modules, struct module *module)
{
    size_t count = module->plan.functions.count;
    if (!modules->filter->arguments.count || !module->is_traced || !count)
        return;
    auto_free bool *matches = allocate(count, sizeof *matches);
    /* The last one given wins. */
    for (size_t i = modules->filter->arguments.count; i--;) {
        struct argument_spec *spec = modules->filter->arguments.items[i];
        module_match(module, &spec->functions, modules->progress, filter_wants_function, matches);
        for (uint32_t function = 0; function < count; function++) {
            if (!matches[function] || !module->selected[function] ||
                reason_status(module->plan.functions.items[function].reason) == STATUS_REFUSED)
                continue;
            spec->names_traced = true;
            spec->was_applied |= apply(modules, module, function, spec);
        }
    }
}

static void free_values(value_list *values)
{
    vector_each (value, values)
        free(value->name);
    vector_free(values);
}

void shown_call_free(struct shown_call *call)
{
    if (!call)
        return;
    free_values(&call->arguments);
    free_values(&call->result);
    free(call);
}

void arguments_free(struct module_arguments *arguments)
{
    if (!arguments)
        return;
    for (size_t i = 0; i < arguments->count; i++)
        shown_call_free(arguments->calls[i]);
    vector_free(&arguments->recipes.bytes);
    free(arguments->recipes.places);
    free(arguments->calls);
    free(arguments);
}
