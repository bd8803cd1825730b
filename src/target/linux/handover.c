/* Has a held thread map the recorder's buffer, of which it keeps no descriptor. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sys/descriptor.h"
#include "target/held.h"
#include "target/linux/injection.h"
#include "target/linux/proc.h"
#include "target/process.h"
#include "target/shared_memory.h"

#define SCRATCH_SIZE 96

static void close_there(struct tracee *tracee, int fd)
{
    uint64_t result;
    error_free(tracee_call(tracee, SYS_close, (uint64_t[6]){fd}, &result));
}

/* The quicker way, and the only one that Docker's filter leaves to a recorder inside. */
static bool pass_by_path(struct tracee *tracee, int fd, uint64_t scratch, int *theirs)
{
    char path[SCRATCH_SIZE] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    /* In another /proc, that may well be another process's file. */
    auto_free char *as_seen = string_format("/proc/%d/root%s", tracee->tid, path);
    struct stat ours, found;
    if (fstat(fd, &ours) || stat(as_seen, &found) || ours.st_dev != found.st_dev ||
        ours.st_ino != found.st_ino)
        return false;
    uint64_t result = 0;
    auto_error struct error *err = tracee_write(tracee, scratch, path, sizeof path);
    if (!err)
        err = tracee_call(tracee, SYS_openat, (uint64_t[6]){AT_FDCWD, scratch, O_RDWR | O_CLOEXEC},
                          &result);
    *theirs = (int)result;
    return !err;
}

static struct error *send_through(int pid, int their_socket, int fd)
{
    auto_close int process = (int)syscall(SYS_pidfd_open, pid, 0);
    auto_close int socket =
        process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, their_socket, 0);
    if (socket < 0)
        return error_hint(error_from_errno("cannot borrow its socket"),
                          "in a container, allow that with --cap-add=SYS_PTRACE");
    return descriptor_send(socket, fd, "", 0) ? NULL : error_from_errno("cannot send to it");
}

static struct error *receive(struct tracee *tracee, int socket, uint64_t scratch, int *theirs)
{
    struct {
        struct msghdr header;
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *theirs)];
    } message = {.header = {.msg_control = (void *)(scratch + sizeof message.header),
                            .msg_controllen = sizeof message.control}};
    _Static_assert(sizeof message <= SCRATCH_SIZE, "it fits");
    uint64_t result;
    struct error *err = tracee_write(tracee, scratch, &message, sizeof message);
    if (!err)
        err = tracee_call(tracee, SYS_recvmsg,
                          (uint64_t[6]){socket, scratch, MSG_DONTWAIT | MSG_CMSG_CLOEXEC}, &result);
    if (!err)
        err = tracee_read(tracee, scratch, &message, sizeof message);
    if (!err && message.header.msg_flags & MSG_CTRUNC)
        return error_new("a security module keeps it from taking a descriptor of ours");
    memcpy(theirs, message.control + CMSG_LEN(0), sizeof *theirs);
    return err;
}

/* It makes a pair of sockets, of which we borrow one. That takes no name that both of us see. */
static struct error *pass_by_socket(struct tracee *tracee, int fd, uint64_t scratch, int *theirs)
{
    int pair[2];
    uint64_t result;
    struct error *err =
        tracee_call(tracee, SYS_socketpair,
                    (uint64_t[6]){AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, scratch}, &result);
    if (!err)
        err = tracee_read(tracee, scratch, pair, sizeof pair);
    if (err)
        return err;
    err = send_through(process_of_thread(tracee->tid), pair[0], fd);
    close_there(tracee, pair[0]);
    if (!err)
        err = receive(tracee, pair[1], scratch, theirs);
    close_there(tracee, pair[1]);
    return err;
}

static struct error *map_there(struct tracee *tracee, int theirs, size_t size, uint64_t *address)
{
    uint64_t flags = MAP_SHARED | (*address ? MAP_FIXED : 0), result;
    struct error *err = tracee_call(
        tracee, SYS_mmap, (uint64_t[6]){*address, size, PROT_READ | PROT_WRITE, flags, theirs, 0},
        address);
    if (!err)
        error_free(tracee_call(tracee, SYS_madvise, (uint64_t[6]){*address, size, MADV_DONTDUMP},
                               &result));
    return err;
}

struct error *tracee_map_shared(struct tracee *tracee, int fd, size_t size, uint64_t *address)
{
    int theirs = -1;
    uint64_t scratch = tracee_scratch(tracee);
    struct error *err = pass_by_path(tracee, fd, scratch, &theirs)
                            ? NULL
                            : pass_by_socket(tracee, fd, scratch, &theirs);
    if (err)
        return error_wrap(err, "it cannot be given the recorder's buffer");
    err = map_there(tracee, theirs, size, address);
    close_there(tracee, theirs);
    return err;
}

struct error *held_share_memory(struct tracee *thread, size_t size, uint64_t *address, int *fd)
{
    uint64_t name = tracee_scratch(thread), theirs = 0;
    struct error *err = tracee_write(thread, name, SHARED_MEMORY_NAME, sizeof SHARED_MEMORY_NAME);
    if (!err)
        err = tracee_call(thread, SYS_memfd_create,
                          (uint64_t[6]){name, MFD_CLOEXEC | MFD_ALLOW_SEALING}, &theirs);
    if (err)
        return error_wrap(err, "it cannot make the recorder's buffer");
    auto_free char *entry = string_format("fd/%d", (int)theirs);
    *fd = proc_open(thread->tid, entry, O_RDWR);
    err = *fd < 0 ? error_from_errno("cannot open the buffer that it has made")
                  : shared_memory_set_size(*fd, size);
    /* Only now, as a thread may still use what it replaces. */
    err = err ? err : map_there(thread, (int)theirs, size, address);
    close_there(thread, (int)theirs);
    return err;
}
