#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static struct error *unwritable(const char *path)
{
    return error_hint(error_from_errno("cannot write the trace to %s", path),
                      "choose a file in a folder that you can write to, with -o FILE");
}

struct error *output_open(const char *path, struct output *output)
{
    /* A link stays, and the file that it leads to is replaced. */
    char *target = realpath(path, NULL);
    *output = (struct output){.fd = -1, .path = target ? target : string_copy(path)};
    struct stat status;
    if (!*path) {
        errno = ENOENT;
    } else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC);
    } else if (access(path, W_OK) == 0 || errno == ENOENT) {
        const char *name = basename(output->path);
        output->draft =
            string_format("%.*s.fluoro-XXXXXX", (int)(name - output->path), output->path);
        output->fd = mkostemp(output->draft, O_CLOEXEC);
    }
    return output->fd < 0 ? unwritable(path) : NULL;
}

struct error *output_commit(struct output *output)
{
    if (!output->draft)
        return NULL;
    auto_free char *old = string_format("%s.old", output->path);
    if (access(output->path, F_OK) == 0 && rename(output->path, old))
        return error_hint(error_from_errno("cannot keep the older trace as %s", old),
                          "move it away, or choose another file with -o FILE");
    if (rename(output->draft, output->path))
        return unwritable(output->path);
    free(take(output->draft));
    return NULL;
}

void output_close(struct output *output)
{
    if (output->draft && output->fd >= 0)
        unlink(output->draft);
    close_indirect(&output->fd);
    free(output->draft);
    free(output->path);
}
