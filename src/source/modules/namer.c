#include "source/modules/namer.h"

#include "names/names.h"
#include "source/modules/selection.h"
#include "sys/thread.h"
#include "target/process.h"

struct namer {
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_news;
    VECTOR(uint64_t) addresses;
    bool is_stopping, is_done;
};

/* Nothing is drawn over the program's output. */
static void show_once_awaited(struct progress *self, const char *task, uint64_t done,
                              uint64_t total)
{
    const struct module *module = CONTAINER_OF(self, struct module, naming_progress);
    progress_update(module->awaited_with, task, done, total);
}

static bool await_address(struct namer *namer, bool wants_more, uint64_t *address)
{
    pthread_mutex_lock(&namer->lock);
    while (wants_more && !namer->is_stopping && !namer->addresses.count)
        pthread_cond_wait(&namer->has_news, &namer->lock);
    bool goes_on = wants_more && !namer->is_stopping;
    if (goes_on)
        *address = vector_pop(&namer->addresses);
    namer->is_done = !goes_on;
    pthread_mutex_unlock(&namer->lock);
    return goes_on;
}

static void *read_ahead(void *argument)
{
    struct module *module = argument;
    own_thread_give_way();
    pthread_mutex_lock(&module->names_lock);
    struct names *names = module_names(module, &module->naming_progress);
    module->has_symbols = true;
    source_cache_load(&module->sources, &module->image);
    bool has_sources = module->sources.entries.count || names_have_sources(names);
    pthread_mutex_unlock(&module->names_lock);
    for (uint64_t address; await_address(module->namer, has_sources, &address);) {
        const char *file;
        uint32_t line;
        pthread_mutex_lock(&module->names_lock);
        if (!map_find(&module->sources.by_address, address) && module_is_intact(module))
            source_cache_find(&module->sources, names, address, &file, &line);
        pthread_mutex_unlock(&module->names_lock);
    }
    return NULL;
}

void namer_start(struct module *module)
{
    if (module->namer || !module_is_intact(module))
        return;
    module->naming_progress.update = show_once_awaited;
    module->namer = allocate(1, sizeof *module->namer);
    *module->namer =
        (struct namer){.lock = PTHREAD_MUTEX_INITIALIZER, .has_news = PTHREAD_COND_INITIALIZER};
    if (!own_thread_start(&module->namer->thread, read_ahead, module))
        free(take(module->namer));
}

void namer_add(struct module *module, uint64_t address)
{
    struct namer *namer = module->namer;
    if (!namer)
        return;
    pthread_mutex_lock(&namer->lock);
    if (!namer->is_done)
        vector_push(&namer->addresses, address);
    pthread_cond_signal(&namer->has_news);
    pthread_mutex_unlock(&namer->lock);
}

void namer_stop(struct module *module, struct progress *progress)
{
    struct namer *namer = module->namer;
    module->awaited_with = progress;
    if (!namer)
        return;
    pthread_mutex_lock(&namer->lock);
    namer->is_stopping = true;
    pthread_cond_signal(&namer->has_news);
    pthread_mutex_unlock(&namer->lock);
    pthread_join(namer->thread, NULL);
    vector_free(&namer->addresses);
    free(take(module->namer));
}
