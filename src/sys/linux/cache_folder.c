#include "sys/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "base/buffer.h"

/* Such a file is most likely of a build or a trace that is gone. */
#define UNUSED_SECONDS (14L * 24 * 60 * 60)
/* Looking for those at one store in so many is enough. */
#define CLEANING_ODDS 16

static bool is_private(int fd, struct stat *status)
{
    return fstat(fd, status) == 0 && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Under sudo, HOME may be another user's, who could not use a folder that we made there. */
static void make_folders(char *path)
{
    struct stat parent = {0};
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        if (parent.st_uid == 0 || parent.st_uid == geteuid())
            mkdir(path, S_IRWXU);
        bool exists = stat(path, &parent) == 0;
        *slash = '/';
        if (!exists)
            return;
    }
}

int cache_open_folder(void)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_cache = cache && cache[0] == '/';
    if (!has_cache && !home)
        return -1;
    auto_free char *path =
        string_format(has_cache ? "%s/fluoro/" : "%s/.cache/fluoro/", has_cache ? cache : home);
    if (access(path, F_OK))
        make_folders(path);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || is_private(folder, &status))
        return folder;
    close(folder);
    return -1;
}

int cache_open_file(int folder, const char *name, size_t *size)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || !is_private(fd, &status) || !S_ISREG(status.st_mode)) {
        close_indirect(&fd);
        return -1;
    }
    if (time(NULL) - status.st_mtime > UNUSED_SECONDS / 2)
        futimens(fd, NULL);
    *size = status.st_size;
    return fd;
}

static bool is_of_known_kind(const char *name)
{
    return strstr(name, ".plan") || strstr(name, ".sources") || strstr(name, ".summary");
}

static void remove_unused(int folder)
{
    DIR *entries = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct stat status;
        if (is_of_known_kind(entry->d_name) &&
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            time(NULL) - status.st_mtime > UNUSED_SECONDS)
            unlinkat(folder, entry->d_name, 0);
    }
    closedir(entries);
}

void cache_store(int folder, const char *name, const void *bytes, size_t size)
{
    /* Writing past the limit would raise SIGXFSZ. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) || size > file_size.rlim_cur)
        return;
    auto_free char *draft = string_format("%s.%d", name, gettid());
    auto_close int fd =
        openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return;
    auto_error struct error *err = write_all(fd, bytes, size);
    if (err || renameat(folder, draft, folder, name))
        unlinkat(folder, draft, 0);
    if (err || gettid() % CLEANING_ODDS == 0)
        remove_unused(folder);
}
