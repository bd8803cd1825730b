#include "source/modules/naming.h"

#include "names/demangle.h"
#include "names/names.h"
#include "source/modules/hints.h"
#include "source/modules/namer.h"
#include "source/modules/selection.h"
#include "sys/clock.h"
#include "target/shared_memory.h"

#define INTACT_FOR_NS 100000
#define FEW_REFUSALS 100U

static void describe_module(struct modules *modules, struct trace_writer *writer,
                            struct module *module)
{
    if (module->is_described && !module->has_new_counts)
        return;
    if (!module->is_described)
        module->description.id = modules->described_count++;
    module->is_described = true;
    module->has_new_counts = false;
    trace_write_module(writer, &module->description);
}

void modules_describe(struct modules *modules, struct trace_writer *writer, struct module *module)
{
    pthread_mutex_lock(&modules->lock);
    describe_module(modules, writer, module);
    pthread_mutex_unlock(&modules->lock);
}

/* So only a sample can have seen it. With the lock held. */
static bool lacks_probes(const struct module *module, uint32_t index)
{
    if (reason_status(module->plan.functions.items[index].reason) == STATUS_REFUSED)
        return true;
    if (module->libcalls)
        return module->libcalls[index] != LIBCALL_SHOWN;
    return !module->selected[index] && !(module->muted && module->muted[index]) &&
           !map_find(&module->hooked, index);
}

static struct trace_function description_of(const struct module *module, struct function_seen seen)
{
    const struct plan_function *function = &module->plan.functions.items[seen.index];
    return (struct trace_function){
        .id = seen.id,
        .module = module->description.id,
        .address = module_address_of(module, seen.index),
        .size = function->size,
        .flags = seen.is_uncounted
                     ? FUNCTION_UNCOUNTED
                     : (function->reason != REASON_NONE ? FUNCTION_ENTRY_ONLY : 0) |
                           (function->reason == REASON_COUNT_INEXACT ? FUNCTION_COUNT_INEXACT : 0) |
                           (seen.is_muted ? FUNCTION_MUTED : 0) |
                           (module->brief && module->brief[seen.index] ? FUNCTION_BRIEF : 0),
        .file = ""};
}

static void write_function(struct modules *modules, struct trace_writer *writer,
                           const struct module *module, uint32_t index,
                           struct trace_function *description, const char *symbol)
{
    pthread_mutex_lock(&modules->lock);
    const char *picked = module_picked_name(module, modules->filter, index);
    auto_free char *name = picked ? string_copy(picked) : demangle(symbol ? symbol : "");
    pthread_mutex_unlock(&modules->lock);
    description->name = name;
    trace_write_function(writer, description);
    description->name = NULL;
}

/* Functions come in bursts, and looking at the file takes longer than describing one. */
bool module_was_just_intact(struct module *module)
{
    uint64_t now = monotonic_ns();
    if (now - module->intact_at_ns < INTACT_FOR_NS)
        return true;
    module->intact_at_ns = module_is_intact(module) ? now : 0;
    return module->intact_at_ns;
}

static void write_under_own_name(struct modules *modules, struct trace_writer *writer,
                                 struct module *module, struct function_seen seen)
{
    struct trace_function description = description_of(module, seen);
    uint32_t name = module->plan.functions.items[seen.index].name;
    bool is_intact = (name || module->shows_symbols) && module_was_just_intact(module);
    const char *symbol = is_intact && module->shows_symbols
                             ? names_symbol(module->names, description.address)
                             : NULL;
    if (!symbol && name && is_intact)
        symbol = image_string(&module->image, name);
    write_function(modules, writer, module, seen.index, &description, symbol);
}

bool modules_introduce(struct modules *modules, struct trace_writer *writer, uint32_t number,
                       uint32_t id)
{
    pthread_mutex_lock(&modules->lock);
    struct module *module = NULL;
    vector_each (candidate, &modules->all)
        if (number - (*candidate)->first_function < (*candidate)->plan.functions.count)
            module = *candidate;
    if (module)
        describe_module(modules, writer, module);
    bool is_uncounted = module && lacks_probes(module, number - module->first_function);
    pthread_mutex_unlock(&modules->lock);
    if (!module)
        return false;

    struct function_seen seen = {number - module->first_function, id, false, is_uncounted};
    if (!is_uncounted) {
        namer_start(module);
        namer_add(module, module_address_of(module, seen.index));
    }
    vector_push(&module->seen, seen);
    write_under_own_name(modules, writer, module, seen);
    return true;
}

/* With the lock held, which it lets go of meanwhile. */
static void write_muted(struct modules *modules, struct trace_writer *writer, struct module *module)
{
    module->has_new_muted = false;
    vector_each (seen, &module->seen) {
        if (seen->is_muted || !module->muted[seen->index])
            continue;
        seen->is_muted = true;
        pthread_mutex_unlock(&modules->lock);
        write_under_own_name(modules, writer, module, *seen);
        pthread_mutex_lock(&modules->lock);
    }
}

void modules_write_symbols(struct modules *modules, struct trace_writer *writer)
{
    pthread_mutex_lock(&modules->lock);
    for (size_t i = 0; i < modules->all.count; i++) {
        struct module *module = modules->all.items[i];
        if (module->shows_symbols || !module->has_symbols)
            continue;
        module->shows_symbols = true;
        pthread_mutex_unlock(&modules->lock);
        vector_each (seen, &module->seen)
            write_under_own_name(modules, writer, module, *seen);
        pthread_mutex_lock(&modules->lock);
    }
    pthread_mutex_unlock(&modules->lock);
}

void modules_write_news(struct modules *modules, struct trace_writer *writer)
{
    pthread_mutex_lock(&modules->lock);
    vector_each (module, &modules->all)
        if ((*module)->is_traced && (*module)->is_installed)
            describe_module(modules, writer, *module);
    for (size_t i = 0; i < modules->all.count; i++)
        if (modules->all.items[i]->has_new_muted)
            write_muted(modules, writer, modules->all.items[i]);
    pthread_mutex_unlock(&modules->lock);
    notes_write(modules->notes, writer);
}

/* Returns how many stay without a name. */
static size_t name_functions(struct modules *modules, struct trace_writer *writer,
                             struct module *module)
{
    size_t unnamed = 0;
    if (!module->seen.count || !module_is_intact(module))
        return 0;
    struct names *names = module_names(module, modules->progress);
    struct hinter hinter = {.lister.module = module};
    vector_each (seen, &module->seen) {
        progress_update(modules->progress, "naming functions", seen - module->seen.items,
                        module->seen.count);
        bool was_hooked = seen->is_uncounted && !lacks_probes(module, seen->index);
        seen->is_uncounted &= !was_hooked;
        struct trace_function description = description_of(module, *seen);
        const char *symbol = names_symbol(names, description.address);
        const char *own =
            image_string(&module->image, module->plan.functions.items[seen->index].name);
        /* Which of the others a run sees is chance, so the cache would often miss. */
        bool has_source = (!seen->is_uncounted || names_have_cheap_sources(names, 0)) &&
                          source_cache_find(&module->sources, names, description.address,
                                            &description.file, &description.line);
        description.file = has_source ? description.file : "";
        bool is_picked = module_picked_name(module, modules->filter, seen->index);
        unnamed += !symbol && !is_picked && !seen->is_uncounted;
        if (!symbol && !is_picked)
            hint_write(&hinter, writer, &description);
        hint_write_other_names(names, writer, &description);
        if (has_source || is_picked || was_hooked || (symbol && strcmp(symbol, own) != 0))
            write_function(modules, writer, module, seen->index, &description, symbol);
    }
    hinter_free(&hinter);
    source_cache_store(&module->sources, &module->image);
    return unnamed;
}

/* Every module has a few functions that are too short to patch. */
static void note_if_refused(struct notes *notes, const struct module *module)
{
    const struct trace_module *counts = &module->description;
    uint32_t patched = counts->traced + counts->entry_only;
    if (counts->refused > (patched ? MAX(patched, FEW_REFUSALS) : 0))
        notes_add_untraced(
            notes,
            error_hint(error_new("%u of its functions can't be patched safely", counts->refused),
                       "`fluoro list --problems %s` gives the reasons", module->path),
            "%s%s", patched ? "most of " : "", module->path);
}

void modules_finish(struct modules *modules, struct trace_writer *writer,
                    struct module_totals *totals)
{
    modules_write_news(modules, writer);
    *totals = (struct module_totals){0};
    size_t most_unnamed = 0;
    vector_each (item, &modules->all) {
        struct module *module = *item;
        const struct trace_module *counts = &module->description;
        namer_stop(module, modules->progress);
        if (!module->is_described)
            continue;
        note_if_refused(modules->notes, module);
        size_t unnamed = name_functions(modules, writer, module);
        if (unnamed > most_unnamed) {
            most_unnamed = unnamed;
            free(totals->most_unnamed);
            totals->most_unnamed = string_copy(module->path);
        }
        totals->modules += counts->traced + counts->entry_only > 0;
        totals->traced += counts->traced;
        totals->entry_only += counts->entry_only;
        totals->refused += counts->refused;
        totals->filtered_out +=
            counts->functions - counts->traced - counts->entry_only - counts->refused;
        totals->ran_unnamed += unnamed;
        vector_each (seen, &module->seen) {
            totals->ran += !seen->is_uncounted;
            totals->muted += seen->is_muted;
        }
    }
    progress_finish(modules->progress);
}
