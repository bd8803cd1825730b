#include "names/elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>

#include "base/memory.h"

/* The traced program waits while we do, so the library's 90 seconds, tried three times, are too
 * long. A user who sets DEBUGINFOD_TIMEOUT gets that instead. */
enum {
    SILENCE_LIMIT_SECONDS = 8
};

/* Shared by all modules, so that a dead server is waited for once and not once for each. */
static atomic_bool server_is_silent;

/* Loaded on demand: with curl and its TLS libraries, it would slow down every start. */
struct library {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_get_url) *get_url;
    __typeof__(debuginfod_get_user_data) *get_user_data;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    __typeof__(debuginfod_set_user_data) *set_user_data;
};

struct download {
    const char *task;
    struct progress *progress;
    long received;
    time_t last_heard;
    bool gave_up;
};

static bool library_load(struct library *library)
{
    /* Never closed: curl cannot safely be unloaded. */
    void *handle = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
#define BIND(name) (library->name = dlsym(handle, "debuginfod_" #name))
    return handle && BIND(begin) && BIND(end) && BIND(find_debuginfo) && BIND(get_url) &&
           BIND(get_user_data) && BIND(set_progressfn) && BIND(set_user_data);
#undef BIND
}

static time_t seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

/* Called at least once a second. Returns nonzero to give up. */
static int on_progress(debuginfod_client *client, long received, long total)
{
    struct library library;
    if (!library_load(&library))
        return 1;
    struct download *download = library.get_user_data(client);

    /* Until a server answers, `received` counts the library's polls and not bytes. */
    if (library.get_url(client) && received > download->received) {
        download->received = received;
        download->last_heard = seconds_now();
    }
    progress_update(download->progress, download->task, download->received, MAX(total, 0));

    if (seconds_now() - download->last_heard < SILENCE_LIMIT_SECONDS ||
        getenv(DEBUGINFOD_TIMEOUT_ENV_VAR))
        return 0;
    server_is_silent = download->gave_up = true;
    return 1;
}

/* Where debuginfod-client-config(7) says that it is. The caller frees it. */
static char *cache_folder(void)
{
    const char *chosen = getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR);
    if (chosen)
        return string_copy(chosen);
    const char *home = getenv("HOME") ?: "", *caches = getenv("XDG_CACHE_HOME");
    auto_free char *legacy = string_format("%s/.debuginfod_client_cache", home);
    if (access(legacy, F_OK) == 0)
        return take(legacy);
    return caches ? string_format("%s/debuginfod_client", caches)
                  : string_format("%s/.cache/debuginfod_client", home);
}

/* The library takes our giving up for the server's "no", and notes that in an empty file. For ten
 * minutes, that would keep the next run, and gdb, from asking again. */
static void forget_miss(const char *hex_id)
{
    auto_free char *folder = cache_folder();
    auto_free char *note = string_format("%s/%s/debuginfo", folder, hex_id);
    struct stat status;
    if (lstat(note, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
        unlink(note);
}

bool debuginfod_is_wanted(void)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    return urls && *urls;
}

char *debuginfod_fetch(const char *hex_id, const char *label, struct progress *progress)
{
    struct library library;
    if (!debuginfod_is_wanted() || !library_load(&library))
        return NULL;
    debuginfod_client *client = library.begin();
    if (!client)
        return NULL;

    auto_free char *task = string_format("downloading the names of %s", label);
    struct download download = {.task = task, .progress = progress};
    /* With no patience left, what is already in the cache is still found. */
    download.last_heard = seconds_now() - (server_is_silent ? SILENCE_LIMIT_SECONDS : 0);
    library.set_user_data(client, &download);
    library.set_progressfn(client, on_progress);

    char *path = NULL;
    auto_close int fd = library.find_debuginfo(client, (const unsigned char *)hex_id, 0, &path);
    library.end(client);
    progress_finish(progress);
    if (download.gave_up)
        forget_miss(hex_id);
    return fd < 0 ? NULL : path;
}
