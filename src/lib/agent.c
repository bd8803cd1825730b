/* Finds the agent that `fluoro record` has put into this process, or gets one from a host. */
#include <asm/hwcap2.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/library.h"

/* glibc has them from 2.35 on. */
extern const ptrdiff_t glibc_rseq_offset __asm__("__rseq_offset") __attribute__((weak));
extern const unsigned glibc_rseq_size __asm__("__rseq_size") __attribute__((weak));

struct services agent;
bool is_under_record;

static static_tls struct guest_storage storage;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_agent;
static int host;

/* An unknown prctl could offend a seccomp filter, so it is only made with good reason. */
__attribute__((target("fsgsbase"))) static bool may_be_under_record(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE && __builtin_ia32_rdgsbase64();
}

/* Before the program's own constructors. */
__attribute__((constructor(101))) static void look_for_agent(void)
{
    int saved = errno;
    agent.size = sizeof agent;
    if (!has_agent && may_be_under_record() && prctl(SERVICES_PRCTL, &agent, 0, 0, 0) == 0) {
        has_agent = is_under_record = true;
        recording_begin();
    }
    errno = saved;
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

static int map_agent(int socket, const struct greeting *greeting, int memory)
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
    ((guest_join *)(code + greeting->join_at))(shared, &storage, restart_area(), &agent);
    return 0;
}

/* The socket stays open: the host ends only after the last process that has it. */
static int become_guest(void)
{
    struct greeting greeting;
    int socket, memory = -1;
    int result = host_launch(&socket);
    if (result)
        return result;
    result = receive_greeting(socket, &greeting, &memory);
    if (!result) {
        result = map_agent(socket, &greeting, memory);
        close(memory);
    }
    if (result) {
        close(socket);
        return result;
    }
    host = greeting.pid;
    has_agent = true;
    update_listener();
    return 0;
}

int agent_reach(void)
{
    if (has_agent)
        return 0;
    pthread_mutex_lock(&lock);
    look_for_agent();
    int result = has_agent ? 0 : become_guest();
    pthread_mutex_unlock(&lock);
    return result;
}

void agent_unlock(void)
{
    pthread_mutex_init(&lock, NULL);
}

static bool set_text(char to[QUESTION_TEXT_SIZE], const char *text)
{
    return memccpy(to, text ? text : "", 0, QUESTION_TEXT_SIZE);
}

int agent_ask(enum question_kind kind, uint64_t address, const char *name, const char *module,
              size_t *count)
{
    return agent_ask_this(&(struct question){.kind = kind, .address = address}, name, module,
                          count);
}

int agent_ask_this(struct question *question, const char *name, const char *module, size_t *count)
{
    struct answer answer;
    if (count)
        *count = 0;
    if (!set_text(question->name, name) || !set_text(question->module, module))
        return fail(ENAMETOOLONG, "a name is longer than the limit of %d bytes",
                    QUESTION_TEXT_SIZE - 1);
    int result = agent_reach();
    if (result)
        return result;
    /* Yama lets only an ancestor hold our threads still, unless we name another. */
    if (host && question->kind >= QUESTION_HOOK)
        prctl(PR_SET_PTRACER, host, 0, 0, 0);
    if (!agent.ask(question, &answer))
        return fail(EPIPE, "the recorder has ended, or a seccomp filter keeps us from asking it");
    if (count)
        *count = answer.count;
    return answer.error ? fail(answer.error, "%.*s", ANSWER_TEXT_SIZE, answer.message) : 0;
}
