/* Calls the user's handlers. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lib/library.h"

/* A thread may be reading a set at any time, so none is freed. Equal ones are kept once. */
struct kept_handlers {
    struct fluoro_handlers handlers;
    struct kept_handlers *older;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept_handlers *newest;
static const struct fluoro_handlers *_Atomic current;
static static_tls volatile bool is_handling;

static void listen_to_hook(bool is_exit, uint64_t function, uint64_t first_argument)
{
    const struct fluoro_handlers *handlers = current;
    if (!handlers || is_handling)
        return;
    is_handling = true;
    int saved = errno;
    void (*handler)(void *, void *) = is_exit ? handlers->exit : handlers->entry;
    if (handler)
        handler((void *)function, handlers->context);
    if (!is_exit && handlers->argument)
        handlers->argument((void *)function, first_argument, handlers->context);
    errno = saved;
    is_handling = false;
}

void handle_event(const void *data, size_t size)
{
    const struct fluoro_handlers *handlers = current;
    if (!handlers || !handlers->event || is_handling)
        return;
    is_handling = true;
    int saved = errno;
    handlers->event(data, size, handlers->context);
    errno = saved;
    is_handling = false;
}

bool has_event_handler(void)
{
    const struct fluoro_handlers *handlers = current;
    return handlers && handlers->event;
}

void update_listener(void)
{
    const struct fluoro_handlers *handlers;
    do {
        handlers = current;
        bool listens = handlers && (handlers->entry || handlers->exit || handlers->argument);
        if (agent.set_listener)
            agent.set_listener(listens ? listen_to_hook : NULL);
    } while (handlers != current);
}

static const struct fluoro_handlers *keep(const struct fluoro_handlers *handlers)
{
    pthread_mutex_lock(&lock);
    struct kept_handlers *kept = newest;
    while (kept && memcmp(&kept->handlers, handlers, sizeof *handlers) != 0)
        kept = kept->older;
    if (!kept && (kept = malloc(sizeof *kept))) {
        *kept = (struct kept_handlers){*handlers, newest};
        newest = kept;
    }
    pthread_mutex_unlock(&lock);
    return kept ? &kept->handlers : NULL;
}

int fluoro_set_handlers(const struct fluoro_handlers *handlers)
{
    struct fluoro_handlers known = {0};
    if (handlers && handlers->size < sizeof handlers->size)
        return fail(EINVAL,
                    "the handlers' size is not set; make it sizeof(struct fluoro_handlers)");
    if (handlers)
        memcpy(&known, handlers, handlers->size < sizeof known ? handlers->size : sizeof known);
    /* The lock and the allocator may be hooked, with a handler that comes here. */
    bool was_handling = is_handling;
    is_handling = true;
    const struct fluoro_handlers *kept = handlers ? keep(&known) : NULL;
    is_handling = was_handling;
    if (handlers && !kept)
        return fail(ENOMEM, "no memory is left for the handlers");
    current = kept;
    update_listener();
    update_is_active();
    return 0;
}
