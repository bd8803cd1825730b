/* A thread in each kind of system call that a stop could cut short or start again.
 *
 * Those with a timeout must wait it out; then it prints "waited". The others are part-way through
 * their data until a line comes on stdin, and must move all of it; then it prints "moved". */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "%s: not so: %s\n", __func__, #condition), _exit(1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CALL(...) call((long[7]){__VA_ARGS__})
#define AT(pointer) ((long)(pointer))

#define WAIT_SECONDS 1
#define SIZE (1 << 20)
#define START 100

static const struct timespec wait_time = {WAIT_SECONDS, 0};
static char data[SIZE];
static sem_t released, started;

/* No register may change but those that the kernel changes. */
static long call(const long words[7])
{
    long result = words[0], a = words[1], b = words[2], c = words[3];
    register long d __asm__("r10") = words[4], e __asm__("r8") = words[5],
                    f __asm__("r9") = words[6];
    char carry;
    __asm__ volatile("stc; syscall"
                     : "+a"(result), "+D"(a), "+S"(b), "+d"(c), "+r"(d), "+r"(e), "+r"(f),
                       "=@ccc"(carry)
                     :
                     : "rcx", "r11", "memory");
    CHECK(carry && a == words[1] && b == words[2] && c == words[3]);
    CHECK(d == words[4] && e == words[5] && f == words[6]);
    return result;
}

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, run, argument));
    return thread;
}

struct ends {
    int near, far;
};

static struct ends sockets(int type)
{
    int fds[2];
    CHECK(!socketpair(AF_UNIX, type, 0, fds));
    return (struct ends){fds[0], fds[1]};
}

static struct ends pipe_to_write(void)
{
    int fds[2];
    CHECK(!pipe(fds));
    return (struct ends){fds[1], fds[0]};
}

static struct ends terminal(int least, int tenths)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    char name[64];
    struct termios modes;
    CHECK(!unlockpt(master) && !ptsname_r(master, name, sizeof name));
    int slave = open(name, O_RDWR | O_NOCTTY);
    CHECK(!tcgetattr(slave, &modes));
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = least;
    modes.c_cc[VTIME] = tenths;
    CHECK(!tcsetattr(slave, TCSANOW, &modes));
    return (struct ends){slave, master};
}

static int timed(int socket, int option)
{
    CHECK(!setsockopt(socket, SOL_SOCKET, option, &(struct timeval){WAIT_SECONDS, 0},
                      sizeof(struct timeval)));
    return socket;
}

/* With a timeout. */

static void epoll_by_the_library(void)
{
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, WAIT_SECONDS * 1000) == 0);
}

static void epoll_with_registers_kept(void)
{
    CHECK(CALL(SYS_epoll_wait, epoll_create1(0), AT(&(struct epoll_event){0}), 1,
               WAIT_SECONDS * 1000) == 0);
}

static void semaphore(void)
{
    int id = semget(IPC_PRIVATE, 1, 0600);
    long result = CALL(SYS_semtimedop, id, AT((&(struct sembuf){0, -1, 0})), 1, AT(&wait_time));
    CHECK(!semctl(id, 0, IPC_RMID) && result == -EAGAIN);
}

static void awaited_signal(void)
{
    CHECK(CALL(SYS_rt_sigtimedwait, AT(&(long){0}), 0, AT(&wait_time), sizeof(long)) == -EAGAIN);
}

static void selects(void)
{
    CHECK(CALL(SYS_select, 0, 0, 0, 0, AT((&(struct timeval){WAIT_SECONDS, 0}))) == 0);
}

static void polls(void)
{
    CHECK(ppoll(NULL, 0, &wait_time, NULL) == 0);
}

static void sleeps(void)
{
    CHECK(CALL(SYS_nanosleep, AT(&wait_time)) == 0);
}

static void receives_nothing(void)
{
    CHECK(CALL(SYS_read, timed(sockets(SOCK_DGRAM).near, SO_RCVTIMEO), AT(&(char){0}), 1) ==
          -EAGAIN);
}

static void receives_a_part(void)
{
    struct ends ends = sockets(SOCK_STREAM);
    char bytes[2 * START];
    CHECK(write(ends.far, data, START) == START);
    CHECK(CALL(SYS_recvfrom, timed(ends.near, SO_RCVTIMEO), AT(bytes), sizeof bytes, MSG_WAITALL) ==
          START);
}

static void sends_a_part(void)
{
    long sent = CALL(SYS_write, timed(sockets(SOCK_STREAM).near, SO_SNDTIMEO), AT(data), SIZE);
    CHECK(sent > 0 && sent < SIZE);
}

static void accepts_nobody(void)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(!bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)));
    CHECK(!listen(listener, 1) && CALL(SYS_accept, timed(listener, SO_RCVTIMEO)) == -EAGAIN);
}

static void reads_no_key(void)
{
    CHECK(CALL(SYS_read, terminal(0, WAIT_SECONDS * 10).near, AT(&(char){0}), 1) == 0);
}

static void reads_too_few_keys(void)
{
    struct ends ends = terminal(5, WAIT_SECONDS * 10);
    char keys[8];
    CHECK(write(ends.far, data, 2) == 2 && CALL(SYS_read, ends.near, AT(keys), sizeof keys) == 2);
}

/* These two kinds of I/O may be switched off. */

static void gets_too_few_events(void)
{
    aio_context_t context = 0;
    struct io_event events[2];
    struct iocb poll = {
        .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = pipe_to_write().near, .aio_buf = POLLOUT};
    if (CALL(SYS_io_setup, 2, AT(&context))) {
        sleeps();
        return;
    }
    CHECK(CALL(SYS_io_submit, context, 1, AT(&(struct iocb *){&poll})) == 1);
    CHECK(CALL(SYS_io_getevents, context, 2, 2, AT(events), AT(&wait_time)) == 1);
}

static void completes_too_few(void)
{
    struct io_uring_params ring = {0};
    long fd = CALL(SYS_io_uring_setup, 2, AT(&ring));
    if (fd < 0 || !(ring.features & IORING_FEAT_EXT_ARG)) {
        sleeps();
        return;
    }
    /* Its entries start as zeroes, which ask for nothing. */
    char *queue = mmap(NULL, ring.sq_off.array + sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED,
                       (int)fd, IORING_OFF_SQ_RING);
    *(unsigned *)(queue + ring.sq_off.tail) = 1;
    struct io_uring_getevents_arg wait = {.ts = (uintptr_t)&wait_time};
    CHECK(CALL(SYS_io_uring_enter, fd, 1, 2, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
               AT(&wait), sizeof wait) == 1);
}

static void (*const waits[])(void) = {epoll_by_the_library,
                                      epoll_with_registers_kept,
                                      semaphore,
                                      awaited_signal,
                                      selects,
                                      polls,
                                      sleeps,
                                      receives_nothing,
                                      receives_a_part,
                                      sends_a_part,
                                      accepts_nobody,
                                      reads_no_key,
                                      reads_too_few_keys,
                                      gets_too_few_events,
                                      completes_too_few};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *wait_it_out(void *index)
{
    const double tick = 0.01; /* by which some of the kernel's own timers can be early */
    double began = now();
    sem_post(&started);
    waits[(long)index]();
    if (now() - began < WAIT_SECONDS - tick)
        fprintf(stderr, "wait %ld took %f s\n", (long)index, now() - began), _exit(1);
    return NULL;
}

/* Part-way through their data. */

static void await_release(void)
{
    sem_post(&started);
    while (sem_wait(&released))
        CHECK(errno == EINTR);
}

static void *drain(void *fd)
{
    char bytes[4096];
    await_release();
    for (long at = 0, got; at < SIZE; at += got) {
        got = read((int)(long)fd, bytes, sizeof bytes);
        CHECK(got > 0 && !memcmp(bytes, data + at, got));
    }
    return NULL;
}

static void sends_all(struct ends ends, long number, long a, long b, long c)
{
    pthread_t reader = start(drain, (void *)(long)ends.far);
    CHECK(CALL(number, ends.near, a, b, c) == SIZE && !pthread_join(reader, NULL));
}

static struct iovec pieces[] = {
    {data, START}, {data, 0}, {data + START, SIZE / 2 - START}, {data + SIZE / 2, SIZE / 2}};

static void writes_to_a_pipe(void)
{
    sends_all(pipe_to_write(), SYS_write, AT(data), SIZE, 0);
}

static void writes_to_a_terminal(void)
{
    sends_all(terminal(1, 0), SYS_write, AT(data), SIZE, 0);
}

static void writes_pieces_to_a_pipe(void)
{
    sends_all(pipe_to_write(), SYS_writev, AT(pieces), COUNT_OF(pieces), 0);
}

static void writes_pieces_to_a_socket(void)
{
    sends_all(sockets(SOCK_STREAM), SYS_writev, AT(pieces), COUNT_OF(pieces), 0);
}

static void sends(void)
{
    sends_all(sockets(SOCK_STREAM), SYS_sendto, AT(data), SIZE, 0);
}

static void sends_a_message(void)
{
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = COUNT_OF(pieces)};
    sends_all(sockets(SOCK_STREAM), SYS_sendmsg, AT(&message), 0, 0);
}

static void sends_a_file(void)
{
    int file = memfd_create("data", 0);
    off_t offset = 0;
    CHECK(write(file, data, SIZE) == SIZE);
    sends_all(sockets(SOCK_STREAM), SYS_sendfile, file, AT(&offset), 2L * SIZE);
    CHECK(offset == SIZE);
}

static void splices(void)
{
    struct ends pipe = pipe_to_write(), ends = sockets(SOCK_STREAM);
    CHECK(fcntl(pipe.near, F_SETPIPE_SZ, SIZE) >= SIZE && write(pipe.near, data, SIZE) == SIZE);
    pthread_t reader = start(drain, (void *)(long)ends.far);
    CHECK(CALL(SYS_splice, pipe.far, 0, ends.near, 0, 2L * SIZE) == SIZE);
    CHECK(!pthread_join(reader, NULL));
}

static void *send_the_rest(void *fd)
{
    await_release();
    CHECK(write((int)(long)fd, data + 2, 1) == 1 && write((int)(long)fd, data + 3, 1) == 1);
    return NULL;
}

/* Two bytes are there, and two come later. */
static int fed(struct ends ends)
{
    CHECK(write(ends.far, data, 1) == 1 && write(ends.far, data + 1, 1) == 1);
    start(send_the_rest, (void *)(long)ends.far);
    return ends.near;
}

static void receives_all(void)
{
    char got[4];
    struct msghdr message = {.msg_iov = (struct iovec[]){{got, 3}, {got + 3, 1}}, .msg_iovlen = 2};
    CHECK(CALL(SYS_recvmsg, fed(sockets(SOCK_STREAM)), AT(&message), MSG_WAITALL) == 4);
    CHECK(!memcmp(got, data, 4));
}

static void receives_enough(void)
{
    char got[8];
    int fd = fed(sockets(SOCK_STREAM));
    CHECK(!setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){4}, sizeof(int)));
    CHECK(CALL(SYS_read, fd, AT(got), sizeof got) == 4 && !memcmp(got, data, 4));
}

static void reads_enough_keys(void)
{
    char got[8];
    CHECK(CALL(SYS_read, fed(terminal(4, 0)), AT(got), sizeof got) == 4 && !memcmp(got, data, 4));
}

static void receives_datagrams(void)
{
    char got[4];
    struct iovec buffers[4];
    struct mmsghdr messages[4];
    for (int i = 0; i < 4; i++) {
        buffers[i] = (struct iovec){got + i, 1};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = buffers + i, .msg_iovlen = 1}};
    }
    CHECK(CALL(SYS_recvmmsg, fed(sockets(SOCK_DGRAM)), AT(messages), 4) == 4);
    CHECK(!memcmp(got, data, 4));
}

static void *hang_up(void *fd)
{
    await_release();
    close((int)(long)fd);
    return NULL;
}

/* That raises no SIGPIPE. */
static void loses_its_peer(void)
{
    struct ends ends = sockets(SOCK_STREAM);
    start(hang_up, (void *)(long)ends.far);
    long sent = CALL(SYS_write, ends.near, AT(data), SIZE);
    CHECK(sent > 0 && sent < SIZE);
}

static void on_signal(int number)
{
    (void)number;
}

static void *send_signal(void *thread)
{
    await_release();
    pthread_kill((pthread_t)thread, SIGUSR1);
    return NULL;
}

static void gets_a_signal(void)
{
    int fd = pipe_to_write().near;
    start(send_signal, (void *)pthread_self());
    CHECK(CALL(SYS_write, fd, AT(data), SIZE) == fcntl(fd, F_GETPIPE_SZ));
}

static void (*const transfers[])(void) = {writes_to_a_pipe,
                                          writes_to_a_terminal,
                                          writes_pieces_to_a_pipe,
                                          writes_pieces_to_a_socket,
                                          sends,
                                          sends_a_message,
                                          sends_a_file,
                                          splices,
                                          receives_all,
                                          receives_enough,
                                          reads_enough_keys,
                                          receives_datagrams,
                                          loses_its_peer,
                                          gets_a_signal};

static void *transfer(void *index)
{
    transfers[(long)index]();
    return NULL;
}

/* These never sleep, but look for signals as they go. */
static void *copy_for_ever(void *unused)
{
    static char bytes[SIZE];
    int zeroes = open("/dev/zero", O_RDONLY), from = memfd_create("from", 0),
        to = memfd_create("to", 0);
    CHECK(write(from, data, SIZE) == SIZE);
    for (;; usleep(2000)) {
        /* It is ignored, yet it wakes a thread that is being traced. */
        syscall(SYS_tgkill, getpid(), getpid(), SIGWINCH);
        CHECK(CALL(SYS_read, zeroes, AT(bytes), SIZE) == SIZE);
        CHECK(CALL(SYS_getrandom, AT(bytes), SIZE / 4) == SIZE / 4);
        CHECK(CALL(SYS_copy_file_range, from, AT(&(off_t){0}), to, AT(&(off_t){0}), SIZE) == SIZE);
    }
    return unused;
}

int main(void)
{
    pthread_t waiting[COUNT_OF(waits)], moving[COUNT_OF(transfers)];
    for (size_t i = 0; i < SIZE; i++)
        data[i] = (char)(i ^ i >> 8 ^ i >> 16);
    sem_init(&released, 0, 0);
    sem_init(&started, 0, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    start(copy_for_ever, NULL);
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        moving[i] = start(transfer, (void *)i);
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        waiting[i] = start(wait_it_out, (void *)i);
    for (size_t i = 0; i < COUNT_OF(transfers) + COUNT_OF(waits); i++)
        sem_wait(&started);
    puts("started");
    wait_it_out(0);
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        pthread_join(waiting[i], NULL);
    puts("waited");
    CHECK(getchar() == '\n');
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        sem_post(&released);
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        pthread_join(moving[i], NULL);
    puts("moved");
    return 0;
}
