#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

/* Before the umask, as a shell would create it. */
#define USUAL_MODE 0666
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

struct error *output_file_open(const char *path, struct output_file *file)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    char *resolved = realpath(path, NULL);
    *file = (struct output_file){.fd = -1, .path = resolved ? resolved : string_copy(path)};
    if (exists && !S_ISREG(status.st_mode))
        file->fd = open(path, O_WRONLY | O_CLOEXEC);
    else if (!exists || access(path, W_OK) == 0)
        open_replacement(file, exists ? status.st_mode & PERMISSION_BITS : USUAL_MODE);
    if (file->fd >= 0)
        return NULL;
    struct error *error = error_from_errno("cannot write %s", path);
    free(file->path);
    free(file->temporary);
    return error_hint(error, "choose another file with -o, or `-o -` for the standard output");
}

/* A link cannot replace a file, so this gives a name that can be renamed. */
static bool give_name(struct output_file *file)
{
    auto_free char *source = string_format("/proc/self/fd/%d", file->fd);
    auto_free char *name = temporary_name(file->path);
    if (linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW) != 0)
        return false;
    file->temporary = take(name);
    return true;
}

struct error *output_file_close(struct output_file *file, struct error *error)
{
    if (!error && file->is_replacing && !file->temporary && !give_name(file))
        error = error_from_errno("cannot create %s", file->path);
    if (close(file->fd) != 0 && !error)
        error = error_from_errno("cannot write %s", file->path);
    if (!error && file->temporary && rename(file->temporary, file->path) != 0)
        error = error_from_errno("cannot create %s", file->path);
    if (error && file->temporary)
        unlink(file->temporary);
    free(file->path);
    free(file->temporary);
    return error;
}
