/* Reaches an agent: by a prctl that only an agent answers, or through a socket to a host. */
#include "lib/linux/link.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/library.h"
#include "lib/system.h"

/* glibc has them from 2.35 on. */
extern const ptrdiff_t glibc_rseq_offset __asm__("__rseq_offset") __attribute__((weak));
extern const unsigned glibc_rseq_size __asm__("__rseq_size") __attribute__((weak));

static static_tls struct standalone_storage storage;
static int host;

/* An unknown prctl could offend a seccomp filter, so it is only made with good reason. */
bool system_find_agent(struct services *services)
{
    return thread_register_is_set() && prctl(SERVICES_PRCTL, services, 0, 0, 0) == 0;
}

static ssize_t receive(int socket, struct msghdr *message)
{
    ssize_t got;
    while ((got = recvmsg(socket, message, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
        continue;
    return got;
}

static int receive_greeting(int socket, struct greeting *greeting, int *memory)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *memory)];
    struct msghdr message = {.msg_iov = &(struct iovec){greeting, sizeof *greeting},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (receive(socket, &message) != sizeof *greeting)
        return fail(EPROTO, "the recorder ended before it answered; it may be of an older version "
                            "than this library: set FLUORO_RECORDER to the right one");
    if (greeting->answer.error)
        return fail(greeting->answer.error, "%s", greeting->answer.message);
    if (!CMSG_FIRSTHDR(&message))
        return fail(EMFILE, "no descriptor is free for the recorder's buffer; raise `ulimit -n`");
    memcpy(memory, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof *memory);
    return 0;
}

static void *restart_area(void)
{
    bool is_registered = &glibc_rseq_size && glibc_rseq_size;
    return is_registered ? (char *)__builtin_thread_pointer() + glibc_rseq_offset : NULL;
}

static int map_agent(int socket, const struct greeting *greeting, int memory,
                     struct services *services)
{
    const int data = PROT_READ | PROT_WRITE;
    char *shared = mmap(NULL, greeting->shared_size, data, MAP_SHARED, memory, 0);
    char *code = mmap(NULL, greeting->size, data, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct msghdr message = {.msg_iov = &(struct iovec){code, greeting->data_at}, .msg_iovlen = 1};
    errno = EPIPE;
    if (shared == MAP_FAILED || code == MAP_FAILED || receive(socket, &message) <= 0 ||
        mprotect(code, greeting->data_at, PROT_READ | PROT_EXEC)) {
        int result = fail(errno, "cannot map the recorder's buffer and code: %m");
        munmap(shared, greeting->shared_size);
        munmap(code, greeting->size);
        return result;
    }
    madvise(shared, greeting->shared_size, MADV_DONTDUMP);
    ((standalone_join *)(code + greeting->join_at))(shared, &storage, restart_area(), services);
    return 0;
}

/* The socket stays open: the host ends only after the last process that has it. */
int system_join_host(struct services *services)
{
    struct greeting greeting;
    int socket, memory = -1;
    int result = host_launch(&socket);
    if (result)
        return result;
    result = receive_greeting(socket, &greeting, &memory);
    if (!result) {
        result = map_agent(socket, &greeting, memory, services);
        close(memory);
    }
    if (result) {
        close(socket);
        return result;
    }
    host = greeting.pid;
    return 0;
}

/* Yama lets only an ancestor do that, unless we name another. */
void system_admit_host(void)
{
    if (host)
        prctl(PR_SET_PTRACER, host, 0, 0, 0);
}
