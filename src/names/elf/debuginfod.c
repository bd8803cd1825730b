#include "names/elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "sys/clock.h"
#include "sys/thread.h"

/* The traced program waits while we do, so the library's 90 seconds, tried three times, are too
 * long. A user who sets DEBUGINFOD_TIMEOUT gets that instead. */
#define SILENCE_LIMIT_NS (8 * (uint64_t)SECOND_NS)
/* The library asks once a second whether to go on, but from 0.192 on only once a server has
 * answered. So it has a thread of its own, which we leave behind after this much more. */
#define GRACE_NS (3 * (uint64_t)SECOND_NS / 2)
#define LOOK_EVERY_NS (SECOND_NS / 10)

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

/* Is freed by the last of the two threads to be done with it. */
struct download {
    struct library library;
    char *hex_id;
    _Atomic long received, total;
    _Atomic uint64_t last_heard_ns;
    atomic_bool gave_up;
    _Atomic uint32_t users;
    char *path; /* once it has been found */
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

static bool is_overdue(const struct download *download, uint64_t grace_ns)
{
    uint64_t due_ns = download->last_heard_ns + (server_is_silent ? 0 : SILENCE_LIMIT_NS);
    return monotonic_ns() >= due_ns + grace_ns && !getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
}

/* Returns nonzero to give up. */
static int on_progress(debuginfod_client *client, long received, long total)
{
    struct library library;
    if (!library_load(&library))
        return 1;
    struct download *download = library.get_user_data(client);

    /* Until a server answers, `received` counts the library's polls and not bytes. */
    if (library.get_url(client) && received > download->received) {
        download->received = received;
        download->total = MAX(total, 0);
        download->last_heard_ns = monotonic_ns();
    } else if (is_overdue(download, 0)) {
        download->gave_up = true;
    }
    return download->gave_up;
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

static void download_free(struct download *download)
{
    free(download->hex_id);
    free(download->path);
    free(download);
}

static void *run_download(void *argument)
{
    struct download *download = argument;
    const struct library *library = &download->library;
    debuginfod_client *client = library->begin();
    if (client) {
        library->set_user_data(client, download);
        library->set_progressfn(client, on_progress);
        auto_close int fd = library->find_debuginfo(client, (const unsigned char *)download->hex_id,
                                                    0, &download->path);
        if (fd < 0)
            free(take(download->path));
        library->end(client);
    }
    if (download->gave_up)
        forget_miss(download->hex_id);
    _Atomic uint32_t *users = &download->users;
    if (--*users)
        bell_wake(users);
    else
        download_free(download);
    return NULL;
}

/* Where the server is known to be silent, what is already in the cache is still found. */
char *debuginfod_fetch(const char *hex_id, const char *label, struct progress *progress)
{
    struct library library;
    if (!debuginfod_is_wanted() || !library_load(&library))
        return NULL;
    struct download *download = allocate(1, sizeof *download);
    *download = (struct download){library, string_copy(hex_id), .last_heard_ns = monotonic_ns(),
                                  .users = 2};
    pthread_t thread;
    if (!own_thread_start(&thread, run_download, download)) {
        download_free(download);
        return NULL;
    }
    auto_free char *task = string_format("downloading the names of %s", label);
    while (download->users == 2 && !is_overdue(download, GRACE_NS) &&
           !progress_is_cancelled(progress)) {
        bell_wait(&download->users, 2, LOOK_EVERY_NS);
        progress_update(progress, task, download->received, download->total);
    }
    progress_finish(progress);
    if (download->users == 2)
        download->gave_up = true;
    if (download->gave_up)
        server_is_silent = true;
    if (--download->users) {
        pthread_detach(thread);
        return NULL;
    }
    pthread_join(thread, NULL);
    char *path = take(download->path);
    download_free(download);
    return path;
}
