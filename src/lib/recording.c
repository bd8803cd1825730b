/* Starts and stops a recording of the program's own. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/library.h"

int fluoro_is_active;
_Atomic uint32_t recording;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t recordings;

static bool should_be_active(void)
{
    return recording || has_event_handler();
}

void update_is_active(void)
{
    bool is_active;
    do {
        is_active = should_be_active();
        __atomic_store_n(&fluoro_is_active, is_active, __ATOMIC_SEQ_CST);
    } while (is_active != should_be_active());
}

void recording_begin(void)
{
    recording = ++recordings;
    update_is_active();
}

static void unlock_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    agent_unlock();
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
}

static int ask_to_start(const struct fluoro_options *options)
{
    const char *output = options->output ? options->output : secure_getenv("FLUORO_OUTPUT");
    output = output && (*output || options->output) ? output : "trace.fluoro";
    struct question question = {
        .kind = QUESTION_START, .last_ns = options->last_ns, .last_bytes = options->last_bytes};
    char *folder = output[0] == '/' ? NULL : getcwd(NULL, 0), *path = NULL, *tracy = NULL;
    if (asprintf(&path, "%s%s%s", folder ? folder : "", folder ? "/" : "", output) < 0)
        path = NULL;
    if (options->tracy && asprintf(&tracy, "=%s", options->tracy) < 0)
        tracy = NULL;
    int result = !path || (options->tracy && !tracy) || path[0] != '/'
                     ? fail(errno, "cannot tell where %s is: %m", output)
                     : agent_ask_this(&question, path, tracy, NULL);
    free(folder);
    free(path);
    free(tracy);
    return result;
}

static int start(const struct fluoro_options *options)
{
    int result = agent_reach();
    if (result || is_under_record)
        return result;
    if (recording)
        return fail(EALREADY, "a recording is running already; call fluoro_stop first");
    result = ask_to_start(options);
    if (result)
        return result;
    agent.set_recording(true);
    recording_begin();
    send_thread_name();
    return 0;
}

int fluoro_start(const struct fluoro_options *options)
{
    struct fluoro_options known = {0};
    if (options && options->size < sizeof options->size)
        return fail(EINVAL, "the options' size is not set; make it sizeof(struct fluoro_options)");
    if (options)
        memcpy(&known, options, options->size < sizeof known ? options->size : sizeof known);
    if (!!known.last_ns + !!known.last_bytes + !!known.tracy > 1)
        return fail(EINVAL,
                    "the options last_ns, last_bytes and tracy exclude each other; set one");
    pthread_mutex_lock(&lock);
    int result = start(&known);
    pthread_mutex_unlock(&lock);
    return result;
}

static int stop(enum question_kind kind)
{
    if (!recording)
        return fail(EINVAL, "no recording is running; call fluoro_start first");
    end_own_stepping();
    recording = 0;
    update_is_active();
    agent.set_recording(false);
    return agent_ask(kind, 0, NULL, NULL, NULL);
}

int fluoro_stop(void)
{
    if (is_under_record)
        return 0;
    pthread_mutex_lock(&lock);
    int result = stop(QUESTION_STOP);
    pthread_mutex_unlock(&lock);
    return result;
}

/* After the program's own destructors. Whoever waits for the program then finds the file whole. */
__attribute__((destructor(101))) static void stop_at_exit(void)
{
    if (recording && !is_under_record && pthread_mutex_trylock(&lock) == 0) {
        stop(QUESTION_EXIT);
        pthread_mutex_unlock(&lock);
    }
}
