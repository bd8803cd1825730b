#include "record/control/late_modules.h"

#include "source/modules/selection.h"
#include "sys/clock.h"
#include "sys/thread.h"

/* So much code takes a few milliseconds to plan, and only a download keeps it longer. */
#define SMALL_BYTES (256 << 10)
#define SMALL_WAIT_NS 500000000
/* So much takes longer than a moment even to patch. */
#define LARGE_BYTES (2 << 20)
/* Once modules that are loaded together have taken this long, the rest come late. */
#define MOST_WAIT_NS 30000000
/* A library comes with others, and our work would slow their loading. */
#define QUIET_NS 50000000

struct late_module {
    struct module *module;
    const struct filter *filter;
    uint64_t since_ns;
    bool is_known, has_thread;
    pthread_t thread;
    _Atomic uint32_t is_planned;
};

struct error *late_module_cause(void)
{
    return error_hint(error_new("it was loaded during the attach, and the process was not kept "
                                "waiting for its probes"),
                      "attach once it is loaded, or launch the program under fluoro");
}

static void show_nothing(struct progress *self, const char *task, uint64_t done, uint64_t total)
{
    (void)self, (void)task, (void)done, (void)total;
}

static void *plan(void *argument)
{
    struct late_module *late = argument;
    module_plan(late->module, late->filter, &late->module->aside_progress);
    bell_ring(&late->is_planned);
    return NULL;
}

static void start_planning(struct late_module *late)
{
    if (late->is_planned || late->has_thread)
        return;
    late->module->aside_progress.update = show_nothing;
    late->has_thread = own_thread_start(&late->thread, plan, late);
    if (!late->has_thread)
        plan(late);
}

static struct error *finish(struct late_module *late, struct modules *modules,
                            struct module **module)
{
    bool is_known = late->is_known;
    if (late->has_thread)
        pthread_join(late->thread, NULL);
    *module = late->module;
    free(late);
    return is_known ? NULL : modules_add(modules, module);
}

static uint64_t code_size(const struct module *module)
{
    return module->image.code_span.end - module->image.code_span.start;
}

static bool is_waiting(const struct late_modules *late, int fd)
{
    struct stat identity;
    vector_each (other, &late->waiting)
        if (fstat(fd, &identity) == 0 && module_is_file((*other)->module, &identity))
            return true;
    return false;
}

/* Returns whether it is planned. */
static bool wait_a_moment(struct late_modules *late, struct late_module *added)
{
    uint64_t size = code_size(added->module), now = added->since_ns;
    if (size > LARGE_BYTES)
        late->waited_ns = MOST_WAIT_NS;
    if (late->waited_ns >= MOST_WAIT_NS)
        return false;
    uint64_t end = now + (size <= SMALL_BYTES ? SMALL_WAIT_NS : MOST_WAIT_NS - late->waited_ns);
    start_planning(added);
    for (; !added->is_planned && now < end; now = monotonic_ns())
        bell_wait(&added->is_planned, false, end - now);
    late->waited_ns += now - added->since_ns;
    late->asked_ns = now;
    return added->is_planned;
}

struct error *late_modules_get(struct late_modules *late, struct modules *modules, int tid, int fd,
                               bool is_program, struct module **out)
{
    uint64_t now = monotonic_ns();
    late->waited_ns = now - late->asked_ns < QUIET_NS ? late->waited_ns : 0;
    late->asked_ns = now;
    *out = NULL;
    if (is_waiting(late, fd))
        return NULL;
    struct module *module = NULL;
    bool is_known = false;
    struct error *err = modules_open(modules, tid, fd, is_program, &module, &is_known);
    if (err ||
        (is_known && (is_program || !module->is_traced || code_size(module) <= LARGE_BYTES))) {
        *out = module;
        return err;
    }
    struct late_module *added = allocate(1, sizeof *added);
    *added = (struct late_module){module, modules->filter, now, is_known, .is_planned = is_known};
    if (wait_a_moment(late, added))
        return finish(added, modules, out);
    vector_push(&late->waiting, added);
    return NULL;
}

struct module *late_modules_next(struct late_modules *late, struct modules *modules,
                                 uint64_t *since_ns)
{
    for (size_t i = 0; i < late->waiting.count; i++) {
        struct late_module *next = late->waiting.items[i];
        uint64_t now = monotonic_ns();
        /* A process that never stops loading gets its probes too. */
        if (now - late->asked_ns < QUIET_NS && now - next->since_ns < SMALL_WAIT_NS)
            continue;
        start_planning(next);
        if (!next->is_planned)
            continue;
        struct module *module = NULL;
        auto_free char *path = string_copy(next->module->path);
        *since_ns = next->since_ns;
        late->waiting.items[i] = *vector_last(&late->waiting);
        late->waiting.count--;
        struct error *err = finish(next, modules, &module);
        if (err)
            notes_add_untraced(modules->notes, err, "%s", path);
        return module;
    }
    return NULL;
}

void late_modules_put_back(struct late_modules *late, struct module *module, uint64_t since_ns)
{
    struct late_module *again = allocate(1, sizeof *again);
    *again =
        (struct late_module){module, .since_ns = since_ns, .is_known = true, .is_planned = true};
    vector_push(&late->waiting, again);
}

void late_modules_give_up(struct late_modules *late, struct notes *notes)
{
    vector_each (item, &late->waiting) {
        (*item)->module->aside_progress.is_cancelled = !(*item)->is_known;
        if ((*item)->module->is_traced)
            notes_add_untraced(notes, late_module_cause(), "%s", (*item)->module->path);
    }
}

void late_modules_free(struct late_modules *late)
{
    vector_each (item, &late->waiting) {
        if ((*item)->has_thread)
            pthread_join((*item)->thread, NULL);
        if (!(*item)->is_known)
            module_free((*item)->module);
        free(*item);
    }
    vector_free(&late->waiting);
}
