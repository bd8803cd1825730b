#include "sys/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "sys/descriptor.h"

/* Before the umask, as a shell would create it. */
#define USUAL_MODE 0666
#define PRIVATE_MODE 0600
#define PERMISSION_BITS 0777

static char *temporary_name(const char *path)
{
    auto_free char *copy = string_copy(path);
    return string_format("%s/.fluoro-%d.tmp", dirname(copy), (int)getpid());
}

/* A file without a name leaves nothing behind, even after Ctrl-C. Not all file systems have them.
 */
static void open_replacement(struct output_file *file, mode_t mode)
{
    auto_free char *copy = string_copy(file->path);
    file->is_replacing = true;
    file->fd = open(dirname(copy), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    if (file->fd >= 0)
        return;
    file->temporary = temporary_name(file->path);
    file->fd = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

struct error *output_file_open(const char *path, bool is_private, struct output_file *file)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    mode_t mode = exists ? status.st_mode & PERMISSION_BITS : USUAL_MODE;
    char *resolved = realpath(path, NULL);
    *file = (struct output_file){.fd = -1, .path = resolved ? resolved : string_copy(path)};
    if (exists && !S_ISREG(status.st_mode))
        file->fd = open(path, O_WRONLY | O_CLOEXEC);
    else if (exists ? access(path, W_OK) == 0 : errno == ENOENT && *path)
        open_replacement(file, is_private ? PRIVATE_MODE : mode);
    if (file->fd >= 0)
        return NULL;
    struct error *error = error_from_errno("cannot write %s", path);
    free(file->path);
    free(file->temporary);
    *file = (struct output_file){.fd = -1};
    return error_hint(error, "choose a file in a folder that you can write to, with -o");
}

static bool link_as(const struct output_file *file, const char *name)
{
    auto_free char *source = descriptor_alias(file->fd);
    return linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

static bool put_in_place(struct output_file *file)
{
    if (!file->temporary && link_as(file, file->path))
        return true;
    /* A link cannot replace a file, so it takes a name that can be renamed. */
    if (!file->temporary) {
        file->temporary = temporary_name(file->path);
        if (!link_as(file, file->temporary))
            return false;
    }
    return rename(file->temporary, file->path) == 0;
}

static struct error *keep_older(const char *path)
{
    auto_free char *old = string_format("%s.old", path);
    if (access(path, F_OK) != 0 || rename(path, old) == 0)
        return NULL;
    return error_hint(error_from_errno("cannot keep the older file as %s", old),
                      "move it away, or choose another file with -o");
}

struct error *output_file_commit(struct output_file *file, bool keeps_older)
{
    if (!file->is_replacing)
        return NULL;

    struct error *error = keeps_older ? keep_older(file->path) : NULL;
    if (!error && !put_in_place(file))
        error = error_from_errno("cannot create %s", file->path);
    if (error)
        return error;
    free(take(file->temporary));
    file->is_replacing = false;
    return NULL;
}

void output_file_claim(const struct output_file *file)
{
    if (file->is_replacing)
        flock(file->fd, LOCK_EX | LOCK_NB);
}

bool output_file_is_claimed(const char *path)
{
    struct stat status;
    auto_close int fd =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

void output_file_close(struct output_file *file)
{
    if (file->temporary)
        unlink(file->temporary);
    close_indirect(&file->fd);
    free(file->path);
    free(file->temporary);
}
