#include "record/modules.h"

#include <stdarg.h>
#include <stdio.h>

#include "names/demangle.h"
#include "names/names.h"
#include "os/process.h"
#include "record/selection.h"

/* Enough to see what kind of thing went wrong. */
#define MOST_NOTES 64
#define NOTE_SIZE 1024

void modules_init(struct modules *modules, struct filter *filter, struct progress *progress)
{
    *modules = (struct modules){.filter = filter, .progress = progress};
    pthread_mutex_init(&modules->lock, NULL);
}

static void module_free(struct module *module)
{
    if (module->names)
        names_close(module->names);
    plan_free(&module->plan);
    image_close(&module->image);
    vector_free(&module->seen);
    free(module->selected);
    free(module->path);
    free(module);
}

void modules_free(struct modules *modules)
{
    vector_each (module, &modules->all)
        module_free(*module);
    vector_each (note, &modules->notes)
        free(*note);
    vector_free(&modules->all);
    vector_free(&modules->notes);
    pthread_mutex_destroy(&modules->lock);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

struct error *modules_get(struct modules *modules, int fd, bool is_program, struct module **out)
{
    struct stat identity;
    if (fd < 0 || fstat(fd, &identity))
        return error_from_errno("cannot read its file");
    /* Only this thread adds modules, so it reads them without the lock. */
    vector_each (known, &modules->all) {
        *out = *known;
        if (is_same_file(&(*known)->identity, &identity))
            return NULL;
    }
    struct module *module = allocate(1, sizeof *module);
    *module = (struct module){
        .path = descriptor_path(fd), .identity = identity, .is_program = is_program};
    struct error *err = image_open(fd, &module->image);
    if (!err)
        module_select(module, modules->filter, modules->progress);
    if (!err && module->plan.functions.count >= SITE_MOST_NUMBERS - modules->function_count)
        err = error_new("the trace has reached its limit of %u functions", SITE_MOST_NUMBERS);
    if (err) {
        module_free(module);
        return err;
    }
    pthread_mutex_lock(&modules->lock);
    module->first_function = modules->function_count;
    modules->function_count += module->plan.functions.count;
    vector_push(&modules->all, module);
    pthread_mutex_unlock(&modules->lock);
    *out = module;
    return NULL;
}

void modules_mark_installed(struct modules *modules, struct module *module)
{
    pthread_mutex_lock(&modules->lock);
    module->is_installed = true;
    pthread_mutex_unlock(&modules->lock);
}

void modules_note(struct modules *modules, const char *format, ...)
{
    char text[NOTE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&modules->lock);
    bool is_new = true;
    vector_each (note, &modules->notes)
        is_new &= strcmp(*note, text) != 0;
    if (is_new && modules->notes.count < MOST_NOTES)
        vector_push(&modules->notes, string_copy(text));
    else if (is_new && !modules->notes_left_out++)
        vector_push(&modules->notes, string_copy("there were more notes than these"));
    pthread_mutex_unlock(&modules->lock);
}

static void describe_module(struct modules *modules, struct trace_writer *writer,
                            struct module *module)
{
    if (module->is_described)
        return;
    module->is_described = true;
    module->description.id = modules->described_count++;
    trace_write_module(writer, &module->description);
}

static struct trace_function description_of(const struct module *module, struct function_seen seen)
{
    const struct plan_function *function = &module->plan.functions.items[seen.index];
    return (struct trace_function){
        .id = seen.id,
        .module = module->description.id,
        .address = module_address_of(module, seen.index),
        .size = function->size,
        .flags = (function->reason != REASON_NONE ? FUNCTION_ENTRY_ONLY : 0) |
                 (function->reason == REASON_COUNT_INEXACT ? FUNCTION_COUNT_INEXACT : 0),
        .file = ""};
}

static void write_function(const struct modules *modules, struct trace_writer *writer,
                           const struct module *module, uint32_t index,
                           struct trace_function *description, const char *symbol)
{
    const char *picked = module_picked_name(module, modules->filter, index);
    auto_free char *name = picked ? string_copy(picked) : demangle(symbol ? symbol : "");
    description->name = name;
    trace_write_function(writer, description);
    description->name = NULL;
}

/* A file that was rewritten in place, as by a rebuild, can no longer be read through our mapping.
 */
static bool is_intact(const struct module *module)
{
    struct stat now;
    return stat(module->path, &now) || now.st_ino != module->identity.st_ino ||
           is_same_file(&now, &module->identity);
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
    pthread_mutex_unlock(&modules->lock);
    if (!module)
        return false;

    struct function_seen seen = {number - module->first_function, id};
    struct trace_function description = description_of(module, seen);
    uint32_t name = module->plan.functions.items[seen.index].name;
    vector_push(&module->seen, seen);
    write_function(modules, writer, module, seen.index, &description,
                   name && is_intact(module) ? image_string(&module->image, name) : NULL);
    return true;
}

void modules_write_news(struct modules *modules, struct trace_writer *writer)
{
    pthread_mutex_lock(&modules->lock);
    vector_each (module, &modules->all)
        if ((*module)->is_traced && (*module)->is_installed)
            describe_module(modules, writer, *module);
    while (modules->notes_written < modules->notes.count)
        trace_write_note(writer, modules->notes.items[modules->notes_written++]);
    pthread_mutex_unlock(&modules->lock);
}

/* Returns how many stay without a name. */
static size_t name_functions(struct modules *modules, struct trace_writer *writer,
                             struct module *module)
{
    size_t unnamed = 0;
    if (!module->seen.count || !is_intact(module))
        return 0;
    struct names *names = module_names(module, modules->progress);
    vector_each (seen, &module->seen) {
        progress_update(modules->progress, "naming functions", seen - module->seen.items,
                        module->seen.count);
        struct trace_function description = description_of(module, *seen);
        const char *symbol = names_symbol(names, description.address);
        const char *own =
            image_string(&module->image, module->plan.functions.items[seen->index].name);
        bool has_source =
            names_source(names, description.address, &description.file, &description.line);
        description.file = has_source ? description.file : "";
        unnamed += !symbol && !module_picked_name(module, modules->filter, seen->index);
        if (has_source || (symbol && strcmp(symbol, own) != 0))
            write_function(modules, writer, module, seen->index, &description, symbol);
    }
    return unnamed;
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
        if (!module->is_described)
            continue;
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
        totals->ran += module->seen.count;
        totals->ran_unnamed += unnamed;
    }
    progress_finish(modules->progress);
}
