#include "source/modules/modules.h"

#include "names/names.h"
#include "source/modules/arguments.h"
#include "source/modules/blocks.h"
#include "source/modules/following.h"
#include "source/modules/kinds.h"
#include "source/modules/libcall_selection.h"
#include "source/modules/namer.h"
#include "source/modules/selection.h"
#include "source/modules/step_selection.h"
#include "source/modules/trigger_selection.h"
#include "sys/descriptor.h"
#include "target/namespaces.h"
#include "target/process.h"

static void show_awaited(struct progress *self, const char *task, uint64_t done, uint64_t total)
{
    progress_update(CONTAINER_OF(self, struct modules, awaited)->progress, task, done, total);
}

void modules_init(struct modules *modules, struct filter *filter, struct progress *progress,
                  struct notes *notes)
{
    *modules = (struct modules){.filter = filter, .progress = progress, .notes = notes};
    modules->awaited.update = show_awaited;
    pthread_mutex_init(&modules->lock, NULL);
}

void module_free(struct module *module)
{
    namer_stop(module, NULL);
    if (module->names)
        names_close(module->names);
    source_cache_free(&module->sources);
    module_patch_free(&module->patch);
    plan_free(&module->plan);
    image_close(&module->image);
    vector_free(&module->seen);
    vector_free(&module->entries);
    for (size_t i = 0; i < module->hooked.capacity; i++)
        free((char *)module->hooked.entries[i].value);
    map_free(&module->hooked);
    free(module->selected);
    free(module->kinds);
    free(module->followed);
    free(module->muted);
    free(module->brief);
    free(module->triggers);
    free(module->stepped);
    free(module->libcalls);
    arguments_free(module->arguments);
    free(module->path);
    free(module);
}

static void forget_zones(struct modules *modules)
{
    vector_each (module, &modules->of_zones) {
        if (module->names)
            names_close(module->names);
        image_close(&module->image);
        free(module->path);
    }
    vector_free(&modules->of_zones);
}

void modules_free(struct modules *modules)
{
    forget_zones(modules);
    vector_each (module, &modules->all)
        module_free(*module);
    vector_free(&modules->all);
    map_free(&modules->followed_names);
    vector_free(&modules->table.modules);
    pthread_mutex_destroy(&modules->lock);
}

bool module_is_file(const struct module *module, const struct stat *identity)
{
    const struct stat *a = &module->identity, *b = identity;
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool module_is_intact(const struct module *module)
{
    struct stat now;
    return stat(module->path, &now) || now.st_ino != module->identity.st_ino ||
           module_is_file(module, &now);
}

static void locate_names(struct module *module, int tid)
{
    auto_close int root = process_foreign_root(tid);
    if (root >= 0)
        module->names = names_locate(module->path, module->image.bytes, module->image.size, root,
                                     process_own_path(tid, module->path));
}

static void add_to_table(struct modules *modules, struct module *module)
{
    module->patch = (struct module_patch){
        .image = &module->image,
        .plan = &module->plan,
        .probes = {.kinds = module->kinds,
                   .followed = module->followed,
                   .stepped = module->stepped,
                   .brief = module->brief,
                   .recipes = module->arguments ? &module->arguments->recipes : NULL,
                   .side = module->side,
                   .first_function = module->first_function,
                   .first_block = module->first_block,
                   .counters = modules->counters,
                   .locates = modules->filter->locates,
                   .tells_callers =
                       module->side == SIDE_RUNTIME && kinds_may_count_callers(modules->filter)}};
    patch_table_add(&modules->table, &module->patch);
}

/* Only this thread adds modules, so it reads them without the lock. */
static struct module *find_file(const struct modules *modules, const struct stat *identity)
{
    vector_each (known, &modules->all)
        if (module_is_file(*known, identity))
            return *known;
    return NULL;
}

struct error *modules_open(struct modules *modules, int tid, int fd, bool is_program,
                           struct module **out, bool *is_known)
{
    struct stat identity;
    if (fd < 0 || fstat(fd, &identity))
        return error_from_errno("cannot read its file");
    *out = find_file(modules, &identity);
    *is_known = *out;
    if (*is_known)
        return NULL;
    struct module *module = allocate(1, sizeof *module);
    *module = (struct module){.path = descriptor_path(fd),
                              .identity = identity,
                              .is_program = is_program,
                              .names_lock = PTHREAD_MUTEX_INITIALIZER};
    struct error *err = image_open(fd, &module->image);
    if (err) {
        module_free(module);
        return err;
    }
    locate_names(module, tid);
    module_consider(module, modules->filter);
    *out = module;
    return NULL;
}

struct error *modules_add(struct modules *modules, struct module **out)
{
    struct module *module = *out;
    struct error *err = NULL;
    if ((*out = find_file(modules, &module->identity))) {
        module_free(module);
        return NULL;
    }
    module_select(module, modules->filter, &modules->awaited);
    if (module->plan.functions.count >= SITE_MOST_NUMBERS - modules->function_count)
        err = error_new("the trace has reached its limit of %u functions", SITE_MOST_NUMBERS);
    if (!err)
        err = blocks_number(modules, module);
    if (err) {
        module_free(module);
        return err;
    }
    libcalls_select(modules, module);
    step_select(modules, module);
    arguments_select(modules, module);
    triggers_select(modules, module);
    kinds_choose(modules, module);
    module_select_brief(module, modules->filter);
    /* It is sure to run, and a core is idle while it is patched. */
    if (module->is_program && module->description.traced)
        namer_start(module);
    pthread_mutex_lock(&modules->lock);
    module->index = modules->all.count;
    module->first_function = modules->function_count;
    modules->function_count += module->plan.functions.count;
    vector_push(&modules->all, module);
    pthread_mutex_unlock(&modules->lock);
    module->followed = allocate(module->plan.functions.count, sizeof *module->followed);
    following_update(modules, module);
    add_to_table(modules, module);
    *out = module;
    return NULL;
}

struct error *modules_get(struct modules *modules, int tid, int fd, bool is_program,
                          struct module **module)
{
    bool is_known = false;
    struct error *err = modules_open(modules, tid, fd, is_program, module, &is_known);
    if (err || is_known)
        return err;
    module_plan(*module, modules->filter, &modules->awaited);
    return modules_add(modules, module);
}

const struct module *modules_with_function(struct modules *modules, uint32_t number)
{
    const struct module *found = NULL;
    pthread_mutex_lock(&modules->lock);
    vector_each (module, &modules->all)
        if (number - (*module)->first_function < (*module)->plan.functions.count)
            found = *module;
    pthread_mutex_unlock(&modules->lock);
    return found;
}

void modules_set_installed(struct modules *modules, struct module *module)
{
    pthread_mutex_lock(&modules->lock);
    module->is_installed = true;
    pthread_mutex_unlock(&modules->lock);
}

void modules_set_hooked(struct modules *modules, struct module *module, uint32_t function,
                        const char *name)
{
    pthread_mutex_lock(&modules->lock);
    if (!module->selected[function] && !map_find(&module->hooked, function)) {
        bool is_full = reason_status(module->plan.functions.items[function].reason) == STATUS_FULL;
        module->description.traced += is_full;
        module->description.entry_only += !is_full;
        module->has_new_counts = module->is_installed = true;
    }
    uint64_t *given = map_insert(&module->hooked, function);
    if (*name) {
        free((char *)*given);
        *given = (uint64_t)string_copy(name);
    }
    pthread_mutex_unlock(&modules->lock);
}

static bool is_asked_for(const struct module *module, uint32_t function)
{
    size_t blocks;
    return module->kinds[function] == PROBE_KIND_TIMED ||
           plan_blocks_of(&module->plan, function, &blocks) || map_find(&module->hooked, function);
}

bool modules_may_mute(struct modules *modules, uint32_t number)
{
    bool may_mute = false;
    pthread_mutex_lock(&modules->lock);
    vector_each (module, &modules->all)
        if (number - (*module)->first_function < (*module)->plan.functions.count)
            may_mute = !is_asked_for(*module, number - (*module)->first_function);
    pthread_mutex_unlock(&modules->lock);
    return may_mute;
}

bool modules_is_muted(struct modules *modules, uint32_t number)
{
    const struct module *module = modules_with_function(modules, number);
    pthread_mutex_lock(&modules->lock);
    bool is_muted = module && module->muted && module->muted[number - module->first_function];
    pthread_mutex_unlock(&modules->lock);
    return is_muted;
}

void modules_set_muted(struct modules *modules, struct module *module, uint32_t function)
{
    pthread_mutex_lock(&modules->lock);
    if (!module->muted)
        module->muted = allocate(module->plan.functions.count, sizeof *module->muted);
    module->muted[function] = module->has_new_muted = true;
    pthread_mutex_unlock(&modules->lock);
}

void modules_start_over(struct modules *modules)
{
    forget_zones(modules);
    vector_each (module, &modules->all) {
        (*module)->is_described = false;
        (*module)->seen.count = 0;
    }
    modules->described_count = 0;
}
