#include "source/modules/selection.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "binary/landmarks.h"
#include "binary/own_code.h"
#include "names/demangle.h"
#include "names/linkage.h"
#include "names/names.h"
#include "patch/plan_cache.h"
#include "source/modules/arguments.h"
#include "source/modules/blocks.h"
#include "source/modules/following.h"
#include "source/modules/indirect.h"
#include "source/modules/kinds.h"
#include "source/modules/libcall_selection.h"
#include "sys/descriptor.h"

struct names *module_names(struct module *module, struct progress *progress)
{
    if (!module->names)
        module->names =
            names_locate(module->path, module->image.bytes, module->image.size, OWN_ROOT, NULL);
    names_load(module->names, progress);
    return module->names;
}

bool module_bias_in(const struct module *module, const struct code_mapping *mapping, uint64_t *bias)
{
    vector_each (segment, &module->image.segments) {
        *bias = mapping->start - mapping->file_offset - (segment->address - segment->file_offset);
        if (segment->executable &&
            mapping->file_offset < segment->file_offset + segment->file_size &&
            segment->file_offset < mapping->file_offset + (mapping->end - mapping->start))
            return true;
    }
    return false;
}

bool module_ends_in(const struct module *module, const struct code_mapping *mapping, uint64_t *bias)
{
    const struct segment *last = NULL;
    vector_each (segment, &module->image.segments)
        if (segment->executable)
            last = segment;
    uint64_t size = ALIGN_UP(mapping->end - mapping->start, PAGE_BYTES);
    if (!last || ALIGN_DOWN(last->file_offset, PAGE_BYTES) != mapping->file_offset ||
        last->file_offset + last->file_size > mapping->file_offset + size)
        return false;
    *bias = mapping->start - ALIGN_DOWN(last->address, PAGE_BYTES);
    return true;
}

struct error *module_check_traceable(const struct module *module)
{
    if (module->plan.totals.takes_thread_register)
        return error_numbered(ENOTSUP, "it sets the GS register, which probes need");
    return module->image.untraceable ? error_numbered(ENOTSUP, "%s", module->image.untraceable)
                                     : NULL;
}

bool module_watches_syscalls(const struct module *module)
{
    vector_each (move, &module->plan.moves)
        if (move->probes & PROBE_SYSCALL)
            return true;
    return false;
}

uint64_t module_address_of(const struct module *module, uint32_t function)
{
    return module->image.code_span.start + module->plan.functions.items[function].address;
}

uint32_t module_function_around(const struct module *module, uint64_t address)
{
    const struct plan *plan = &module->plan;
    uint64_t offset = address - module->image.code_span.start;
    size_t after = vector_lower_bound(&plan->functions, address, offset + 1);
    if (after &&
        offset - plan->functions.items[after - 1].address < plan->functions.items[after - 1].size)
        return after - 1;
    vector_each (fragment, &plan->fragments)
        if (offset >= fragment->start && offset < fragment->end)
            return fragment->function;
    return NO_INDEX;
}

/* The kernel takes the loader for the program if that is run by name, as in `ld.so ./prog`. */
bool module_contains_pick(const struct module *module, const struct pick *pick)
{
    bool is_executable = module->image.is_executable || (module->is_program && !module->is_runtime);
    return pick_is_in(pick, module->path, module->image.soname, is_executable);
}

const char *module_picked_name(const struct module *module, const struct filter *filter,
                               uint32_t function)
{
    const uint64_t *hooked = map_find(&module->hooked, function);
    if (hooked && *hooked)
        return (const char *)*hooked;
    vector_each (pick, &filter->picks)
        if (pick->name && pick->address == module_address_of(module, function) &&
            module_contains_pick(module, pick))
            return pick->name;
    return NULL;
}

/* A function goes by all its symbols, the name that the user gave it, or else its address; and by
 * the name of an indirect function that it implements. */
void module_match(struct module *module, struct filter *filter, struct progress *progress,
                  function_test *wants, bool *wanted)
{
    size_t symbol_count, next = 0;
    const struct name *symbols = names_all(module_names(module, progress), &symbol_count);
    auto_vector implementation_list indirect = indirect_implementations(module, module->names);
    size_t next_indirect = 0;
    auto_vector VECTOR(char *) names = {0};
    for (uint32_t i = 0; i < module->plan.functions.count; i++) {
        uint64_t address = module_address_of(module, i);
        const char *picked = module_picked_name(module, filter, i);
        if (picked)
            vector_push(&names, string_copy(picked));
        for (; next < symbol_count && symbols[next].address <= address; next++)
            if (symbols[next].address == address)
                vector_push(&names, demangle(symbols[next].symbol));
        if (!names.count)
            vector_push(&names, string_format("%s+0x%" PRIx64, basename(module->path), address));
        for (; next_indirect < indirect.count && indirect.items[next_indirect].address <= address;
             next_indirect++)
            if (indirect.items[next_indirect].address == address)
                vector_push(&names, take(indirect.items[next_indirect].name));
        wanted[i] = wants(filter, names.items, names.count);
        while (names.count)
            free(vector_pop(&names));
    }
    vector_each (implementation, &indirect)
        free(implementation->name);
}

struct error *module_function_at(const struct module *module, uint64_t address, uint32_t *found)
{
    uint64_t offset = address - module->image.code_span.start;
    size_t index = vector_lower_bound(&module->plan.functions, address, offset + 1);
    const struct plan_function *function = index ? &module->plan.functions.items[index - 1] : NULL;
    *found = index - 1;
    if (!function || offset - function->address >= MAX(function->size, 1))
        return error_numbered(EINVAL, "%s has no code there", basename(module->path));
    if (function->address != offset)
        return error_numbered(EINVAL, "that is inside the function at 0x%" PRIx64,
                              module_address_of(module, index - 1));
    if (range_contains(module->own_code, address))
        return error_numbered(ENOTSUP, "it is a part of libfluoro");
    if (reason_status(function->reason) == STATUS_REFUSED)
        return error_numbered(ENOTSUP, "it can't be patched: %s", reason_text(function->reason));
    return NULL;
}

static void select_pick(struct module *module, struct pick *pick)
{
    uint32_t function;
    auto_error struct error *err = module_function_at(module, pick->address, &function);
    free(pick->problem);
    pick->problem = err ? string_copy(err->message) : NULL;
    if (!err)
        pick->has_matched = module->selected[function] = true;
}

static void count_selected(struct module *module)
{
    struct trace_module *description = &module->description;
    *description =
        (struct trace_module){.path = module->path,
                              .build_id = module->image.build_id,
                              .functions = module->is_traced ? module->plan.functions.count : 0};
    for (uint32_t i = 0; i < module->plan.functions.count; i++) {
        enum function_status status = reason_status(module->plan.functions.items[i].reason);
        description->traced += module->selected[i] && status == STATUS_FULL;
        description->entry_only += module->selected[i] && status == STATUS_ENTRY_ONLY;
        description->refused += module->selected[i] && status == STATUS_REFUSED;
    }
}

/* A hook needs the exits of a function, whose module must be planned for that beforehand. */
static bool may_hook(const struct module *module)
{
    bool is_so = image_own_code(&module->image).end;
    struct linkage *linkage = linkage_open(module->image.bytes, module->image.size);
    auto_vector linked_name_list names = {0};
    linkage_list(linkage, &names);
    vector_each (name, &names)
        is_so |= text_starts_with(name->symbol, "fluoro_install_");
    linkage_close(linkage);
    return is_so;
}

void module_consider(struct module *module, struct filter *filter)
{
    module->is_runtime = module_is_runtime(module->path, module->image.soname);
    bool is_wanted = module->is_wanted =
        filter_wants_module(filter, module->path, module->image.soname, module->is_program);
    vector_each (pick, &filter->picks)
        if (module_contains_pick(module, pick))
            vector_push(&module->entries, pick->address);
    module->side = libcalls_side_of(filter, module, is_wanted);
    module->is_traced = is_wanted || module->entries.count || module->side == SIDE_RUNTIME;
    bool only_counts = !filter_needs_events(filter) && !filter->locates;
    filter->has_hooks =
        filter->has_hooks || (only_counts && !module->is_runtime && may_hook(module));
    module->omits_exits = only_counts && !filter->has_hooks;
}

static struct plan_options plan_options_for(const struct module *module,
                                            const struct filter *filter, struct progress *progress)
{
    struct plan_options options = {!module->is_traced && !following_wants_plan(filter, module),
                                   module->entries.items, module->entries.count, progress,
                                   .omits_exits = module->omits_exits};
    options.is_for_hooks = filter->waits_for_hooks;
    options.widens_entries = module->is_wanted && !filter->waits_for_hooks;
    return options;
}

void module_plan(struct module *module, const struct filter *filter, struct progress *progress)
{
    struct plan_options options = plan_options_for(module, filter, progress);
    plan_cache_get(&module->image, &options, &module->plan);
    if (module->plan.functions.count && filter_needs_names(filter, module->is_wanted))
        module_names(module, progress);
}

void module_select(struct module *module, struct filter *filter, struct progress *progress)
{
    bool is_wanted = module->is_wanted;
    module->selected = allocate(module->plan.functions.count, sizeof *module->selected);
    if (is_wanted && filter_has_name_patterns(filter))
        module_match(module, filter, progress, filter_wants_function, module->selected);
    else
        memset(module->selected, is_wanted, module->plan.functions.count);
    module->own_code = image_own_code(&module->image);
    for (uint32_t i = 0; i < module->plan.functions.count; i++)
        module->selected[i] &= !filter->waits_for_hooks &&
                               !range_contains(module->own_code, module_address_of(module, i));
    if (module->is_traced)
        blocks_select(module, filter, plan_options_for(module, filter, progress));
    kinds_select_timed(module, filter, progress);
    vector_each (pick, &filter->picks)
        if (module_contains_pick(module, pick))
            select_pick(module, pick);
    count_selected(module);
}

void module_select_brief(struct module *module, const struct filter *filter)
{
    /* The program may make a sled call its own handler. */
    if (filter->leaves == LEAVES_TIMED || module->plan.totals.sleds)
        return;
    module->brief = allocate(module->plan.functions.count, sizeof *module->brief);
    for (uint32_t i = 0; i < module->plan.functions.count; i++) {
        const struct plan_function *function = &module->plan.functions.items[i];
        size_t blocks;
        module->brief[i] =
            function->is_brief && function->reason == REASON_NONE && module->side != SIDE_RUNTIME &&
            !plan_blocks_of(&module->plan, i, &blocks) && module->kinds[i] == PROBE_KIND_TIMED &&
            !(module->stepped && module->stepped[i]) &&
            !(module->triggers && module->triggers[i]) &&
            !(module->arguments && module->arguments->recipes.places[i][MOMENT_ENTRY]) &&
            !(module->arguments && module->arguments->recipes.places[i][MOMENT_RETURN]);
    }
}
