#include "sys/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"
#include "sys/descriptor.h"

/* Before the umask, as a shell would create it. */
#define USUAL_MODE 0666
#define PRIVATE_MODE 0600
#define PERMISSION_BITS 0777
/* Two that claim at once see each other, and a recorder that was killed takes a moment to let go.
 */
#define CLAIM_TRIES 20
#define CLAIM_MOST_NAP_US 10000

enum contents file_contents(const char *path, const char *magic)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
        return CONTENTS_NONE;
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    auto_free char *start = allocate(strlen(magic) + 1, 1);
    return read(fd, start, strlen(magic)) > 0 && strcmp(start, magic) == 0 ? CONTENTS_MATCH
                                                                           : CONTENTS_OTHER;
}

static char *followed(const char *path)
{
    char *resolved = realpath(path, NULL);
    return resolved ? resolved : string_copy(path);
}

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

static struct error *open_output(const char *path, bool is_private, struct output_file *file)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    mode_t mode = exists ? status.st_mode & PERMISSION_BITS : USUAL_MODE;
    *file = NO_OUTPUT_FILE;
    file->path = followed(path);
    if (exists && !S_ISREG(status.st_mode))
        file->fd = open(path, O_WRONLY | O_CLOEXEC);
    else if (exists ? access(path, W_OK) == 0 : errno == ENOENT && *path)
        open_replacement(file, is_private ? PRIVATE_MODE : mode);
    if (file->fd >= 0)
        return NULL;
    struct error *error = error_from_errno("cannot write %s", path);
    free(file->path);
    free(file->temporary);
    *file = NO_OUTPUT_FILE;
    return error_hint(error, "choose a file in a folder that you can write to, with -o");
}

struct error *output_file_open(const char *path, struct output_file *file)
{
    return open_output(path, false, file);
}

/* A claim is a lock on the byte of the folder that the name hashes to: there may be no file yet,
 * and a lock leaves nothing behind. A folder takes only shared locks, so each looks for others'. */
static int open_folder(const char *path)
{
    auto_free char *copy = string_copy(path);
    return open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool lock_name(int folder, const char *path, int command, short type)
{
    const char *slash = strrchr(path, '/');
    uint64_t hash = 0;
    for (const char *letter = slash ? slash + 1 : path; *letter; letter++)
        hash = (hash + (uint8_t)*letter) * HASH_SPREAD;
    struct flock lock = {.l_type = type, .l_start = (off_t)(hash >> 2), .l_len = 1};
    return fcntl(folder, command, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool output_file_is_claimed(const char *path)
{
    auto_free char *real = followed(path);
    auto_close int folder = open_folder(real);
    return lock_name(folder, real, F_OFD_GETLK, F_WRLCK);
}

static bool take_claim(struct output_file *file)
{
    file->claim = open_folder(file->path);
    for (uint64_t tries = 1; tries <= CLAIM_TRIES; tries++) {
        lock_name(file->claim, file->path, F_OFD_SETLK, F_RDLCK);
        if (!lock_name(file->claim, file->path, F_OFD_GETLK, F_WRLCK))
            return true;
        lock_name(file->claim, file->path, F_OFD_SETLK, F_UNLCK);
        usleep((tries * getpid() * HASH_SPREAD >> 32) % CLAIM_MOST_NAP_US);
    }
    return false;
}

static bool may_replace(const struct output_file *file, const char *path)
{
    return file_contents(path, file->magic) != CONTENTS_OTHER && !output_file_is_claimed(path);
}

static struct error *check_older(const struct output_file *file)
{
    static const char way_out[] = "move it away, or choose another file with -o";
    auto_free char *old = string_format("%s.old", file->path);
    enum contents contents = file_contents(file->path, file->magic);
    if (contents == CONTENTS_OTHER)
        return error_hint(error_new("%s is no trace, and is left as it is", file->path), way_out);
    if (contents == CONTENTS_MATCH && !may_replace(file, old))
        return error_hint(
            error_new("the older trace would replace %s, which is no finished trace", old),
            way_out);
    return NULL;
}

struct error *output_file_claim(const char *path, const char *magic, struct output_file *file)
{
    struct error *error = open_output(path, true, file);
    if (error || !file->is_replacing)
        return error;
    file->magic = magic;
    return take_claim(file)
               ? check_older(file)
               : error_hint(error_numbered(EBUSY, "another fluoro is recording to %s", path),
                            "wait for it to end, or choose another file with -o");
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

static bool move(const struct output_file *file, const char *from_suffix, const char *to_suffix)
{
    auto_free char *from = string_format("%s%s", file->path, from_suffix);
    auto_free char *to = string_format("%s%s", file->path, to_suffix);
    return file_contents(from, file->magic) == CONTENTS_MATCH &&
           file_contents(to, file->magic) != CONTENTS_OTHER && rename(from, to) == 0;
}

static void put_older_back(struct output_file *file)
{
    if (file->has_moved_older)
        file->has_moved_older = !move(file, ".old", "");
    if (file->has_moved_oldest && !file->has_moved_older)
        move(file, ".old.old", ".old");
    file->has_moved_oldest = false;
}

/* The oldest goes only at the close, when the run has not failed. */
static struct error *keep_older(struct output_file *file)
{
    struct error *error = check_older(file);
    if (error || file_contents(file->path, file->magic) == CONTENTS_NONE)
        return error;
    file->has_moved_oldest = move(file, ".old", ".old.old");
    file->has_moved_older = move(file, "", ".old");
    return file->has_moved_older
               ? NULL
               : error_hint(error_from_errno("cannot keep the older file as %s.old", file->path),
                            "move it away, or choose another file with -o");
}

struct error *output_file_commit(struct output_file *file)
{
    if (!file->is_replacing)
        return NULL;

    struct error *error = file->magic ? keep_older(file) : NULL;
    if (!error && !put_in_place(file))
        error = error_from_errno("cannot create %s", file->path);
    if (error && file->magic)
        put_older_back(file);
    if (error)
        return error;
    free(take(file->temporary));
    file->is_replacing = false;
    return NULL;
}

bool output_file_step_aside(struct output_file *file)
{
    auto_free char *aside = file->has_moved_older ? string_format("%s.new", file->path) : NULL;
    if (!aside || !may_replace(file, aside) || rename(file->path, aside)) {
        file->has_moved_oldest = false;
        return false;
    }
    put_older_back(file);
    free(file->path);
    file->path = take(aside);
    return true;
}

void output_file_close(struct output_file *file)
{
    auto_free char *oldest =
        file->has_moved_oldest ? string_format("%s.old.old", file->path) : NULL;
    if (oldest)
        unlink(oldest);
    if (file->temporary)
        unlink(file->temporary);
    close_indirect(&file->fd);
    close_indirect(&file->claim);
    free(file->path);
    free(file->temporary);
    *file = NO_OUTPUT_FILE;
}
