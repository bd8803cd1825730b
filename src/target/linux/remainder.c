#include "target/linux/remainder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <sys/syscall.h>

#include "sys/clock.h"
#include "target/linux/injection.h"
#include "target/linux/open_file.h"
#include "target/process.h"

#define MILLISECOND_NS 1000000
#define MICROSECOND_NS 1000
/* The kernel moves no more in one call. */
#define TRANSFER_MOST_BYTES (INT_MAX & ~(PAGE_BYTES - 1))
/* A longer timeout is as good as none, and would overflow. */
#define TIMEOUT_MOST_SECONDS UINT32_MAX

/* From headers that are newer than some that we build with. */
#define CALL_EPOLL_PWAIT2 441
enum {
    RING_GETS_EVENTS = 1 << 0,
    RING_HAS_WAIT = 1 << 3,
    RING_TIMEOUT_IS_ABSOLUTE = 1 << 5,
    RING_WAIT_IS_REGISTERED = 1 << 6,
};

struct finder {
    const struct interrupted_call *of;
    const uint64_t *arguments;
    int64_t done;
    struct remainder *remainder;
};

#define DATA_AT(finder, member) ((finder)->of->data_at + offsetof(struct remainder_data, member))

static bool was_cut(const struct finder *finder)
{
    return finder->of->result == -EINTR || result_restarts(finder->of->result);
}

/* Adds the call as it was made, as a step after which nothing follows. */
static struct remainder_step *add_step(const struct finder *finder, int64_t done)
{
    struct remainder_step *step = &finder->remainder->steps[finder->remainder->count++];
    *step = (struct remainder_step){finder->of->call,
                                    {.least = INT64_MIN, .done = done, .if_zero = done}};
    return step;
}

static void set_deadline(const struct finder *finder, uint64_t known_ns, uint64_t timeout_ns)
{
    finder->remainder->deadline_ns =
        known_ns ? known_ns : sleep_began_ns(finder->of->tid, &finder->of->sleep) + timeout_ns;
}

/* 0 if there is none. A struct timeval differs only in its unit. */
static uint64_t read_timeout_ns(const struct finder *finder, uint64_t address, uint64_t unit_ns)
{
    struct timespec timeout;
    if (!address || !process_read(finder->of->tid, address, &timeout, sizeof timeout) ||
        (uint64_t)timeout.tv_sec > TIMEOUT_MOST_SECONDS)
        return 0;
    return (uint64_t)timeout.tv_sec * SECOND_NS + timeout.tv_nsec * unit_ns;
}

/* Points an argument at what is left of the timeout that it points at. */
static void shorten_timeout(const struct finder *finder, uint64_t *pointer)
{
    uint64_t timeout_ns = read_timeout_ns(finder, *pointer, 1);
    if (!timeout_ns)
        return;
    set_deadline(finder, finder->of->deadline_ns, timeout_ns);
    *pointer = DATA_AT(finder, timeout);
}

static void find_timed_wait(const struct finder *finder, unsigned timeout)
{
    if (was_cut(finder))
        shorten_timeout(finder, &add_step(finder, 0)->call.arguments[timeout]);
}

static void find_epoll_wait(const struct finder *finder)
{
    const unsigned timeout = 3;
    int milliseconds = (int)finder->arguments[timeout];
    if (!was_cut(finder) || milliseconds <= 0)
        return;
    add_step(finder, 0);
    set_deadline(finder, finder->of->deadline_ns, (uint64_t)milliseconds * MILLISECOND_NS);
    finder->remainder->timeout_place = TIMEOUT_IN_ARGUMENT;
    finder->remainder->timeout_at = timeout;
}

/* Such a call would only be late by the time that we hold the thread. */
static void find_select(const struct finder *finder, unsigned timeout, enum timeout_place place)
{
    uint64_t address = was_cut(finder) ? finder->arguments[timeout] : 0;
    uint64_t left_ns =
        read_timeout_ns(finder, address, place == TIMEOUT_IN_TIMEVAL ? MICROSECOND_NS : 1);
    if (left_ns)
        *finder->remainder = (struct remainder){
            .deadline_ns = monotonic_ns() + left_ns, .timeout_place = place, .timeout_at = address};
}

static void find_events(const struct finder *finder)
{
    if (!was_cut(finder) && (!finder->done || finder->done >= (int64_t)finder->arguments[1]))
        return;
    uint64_t *arguments = add_step(finder, finder->done)->call.arguments;
    arguments[1] -= finder->done;
    arguments[2] -= finder->done;
    arguments[3] += finder->done * sizeof(struct io_event);
    shorten_timeout(finder, &arguments[4]);
}

/* Its result tells of a cut wait only if it has neither submitted nor completed anything. */
static void find_ring_wait(const struct finder *finder)
{
    uint32_t to_submit = finder->arguments[1], flags = finder->arguments[3];
    if (!(flags & RING_GETS_EVENTS) ||
        !(was_cut(finder) || (finder->of->sleep.is_asleep && finder->of->result == to_submit)))
        return;
    uint64_t *arguments = add_step(finder, finder->done)->call.arguments;
    struct ring_wait *wait = &finder->remainder->data.ring;
    arguments[1] -= finder->done;
    if (!(flags & RING_HAS_WAIT) || flags & (RING_TIMEOUT_IS_ABSOLUTE | RING_WAIT_IS_REGISTERED) ||
        !process_read(finder->of->tid, arguments[4], wait, sizeof *wait) || !wait->timeout)
        return;
    shorten_timeout(finder, &wait->timeout);
    arguments[4] = DATA_AT(finder, ring);
}

/* A timeout that belongs to the file can't be shortened, so poll waits in its place. A filter might
 * kill the program for a call that it never makes itself. */
static struct step_rule *add_readiness(const struct finder *finder, int fd, short events,
                                       uint64_t timeout_ns, int64_t if_late)
{
    struct system_call poll = {SYS_poll, {DATA_AT(finder, readiness), 1}};
    if (!timeout_ns || !thread_may_call(finder->of->tid, SYS_poll, poll.arguments))
        return NULL;
    struct remainder_step *step = add_step(finder, finder->done);
    step->call = poll;
    step->rule.least = 1;
    step->rule.if_zero = finder->done ? finder->done : if_late;
    finder->remainder->data.readiness = (struct pollfd){fd, events, 0};
    finder->remainder->timeout_place = TIMEOUT_IN_ARGUMENT;
    finder->remainder->timeout_at = 2;
    set_deadline(finder, finder->of->has_progressed ? 0 : finder->of->deadline_ns, timeout_ns);
    return &step->rule;
}

static void add_file_wait(const struct finder *finder, const struct open_file *file, int fd,
                          bool writes)
{
    bool is_terminal = file->kind == FILE_TERMINAL;
    /* With VMIN, a terminal's timer starts at the first byte. */
    if (is_terminal && file->read_least && !finder->done)
        return;
    struct step_rule *rule = add_readiness(finder, fd, writes ? POLLOUT : POLLIN,
                                           writes ? file->write_timeout_ns : file->read_timeout_ns,
                                           is_terminal ? 0 : -EAGAIN);
    /* A handler fails poll, where it might have let the read go on. */
    if (rule && is_terminal && !finder->done)
        rule->span = UINT64_MAX - 1;
}

/* For a call that has done nothing yet. */
static void find_file_wait(const struct finder *finder, int fd, bool writes)
{
    /* A socket with a timeout would have failed. */
    if (finder->of->result == -ERESTARTSYS && !open_file_is_device(finder->of->tid, fd))
        return;
    struct open_file file = open_file_describe(finder->of->tid, fd);
    add_file_wait(finder, &file, fd, writes);
    if (finder->remainder->count)
        add_step(finder, 0);
}

static void find_connect(const struct finder *finder)
{
    int fd = (int)finder->arguments[0];
    struct open_file file = open_file_describe(finder->of->tid, fd);
    if (!file.is_local && add_readiness(finder, fd, POLLOUT, file.write_timeout_ns, -EINPROGRESS))
        add_step(finder, 0);
}

enum buffers {
    ONE_BUFFER, /* arguments 1 and 2 */
    VECTOR_OF_BUFFERS,
    MESSAGE,
};

struct transfer {
    bool writes;
    enum buffers buffers;
    unsigned flags_at; /* the argument with a socket's flags, or 0 */
    uint64_t flags;
    struct msghdr message; /* whichever way they were given, its buffers */
};

/* Aims a step at some of the buffers. */
static void set_buffers(const struct finder *finder, const struct transfer *transfer,
                        struct remainder_step *step, uint64_t vector, size_t count)
{
    uint64_t *arguments = step->call.arguments;
    struct remainder_data *data = &finder->remainder->data;
    size_t which = vector != DATA_AT(finder, part);
    if (transfer->buffers == MESSAGE) {
        data->messages[which] = transfer->message;
        data->messages[which].msg_iov = (struct iovec *)vector;
        data->messages[which].msg_iovlen = count;
        arguments[1] = DATA_AT(finder, messages) + which * sizeof *data->messages;
    } else {
        arguments[1] = transfer->buffers == ONE_BUFFER ? (uint64_t)data->part.iov_base : vector;
        arguments[2] = transfer->buffers == ONE_BUFFER ? data->part.iov_len : count;
    }
    if (transfer->flags_at)
        arguments[transfer->flags_at] = transfer->flags;
}

typedef VECTOR(struct iovec) buffer_list;

static bool read_buffers(const struct finder *finder, struct transfer *transfer,
                         buffer_list *buffers)
{
    const uint64_t *arguments = finder->arguments;
    struct msghdr *message = &transfer->message;
    *message = (struct msghdr){.msg_iov = (struct iovec *)arguments[1], .msg_iovlen = arguments[2]};
    if (transfer->buffers == ONE_BUFFER) {
        vector_push(buffers, (struct iovec){(void *)arguments[1], arguments[2]});
        return true;
    }
    if (transfer->buffers == MESSAGE &&
        !process_read(finder->of->tid, arguments[1], message, sizeof *message))
        return false;
    vector_resize(buffers, MIN(message->msg_iovlen, IOV_MAX));
    return process_read(finder->of->tid, (uint64_t)message->msg_iov, buffers->items,
                        buffers->count * sizeof *buffers->items);
}

/* How much it would have moved, had nothing interrupted it. */
static uint64_t goal_of(const struct transfer *transfer, const struct open_file *file,
                        uint64_t size)
{
    if (!file->blocks || transfer->flags & (MSG_DONTWAIT | MSG_ERRQUEUE) ||
        file->kind == FILE_OTHER || file->kind == FILE_STORED || file->kind == FILE_DATAGRAMS)
        return 0;
    if (transfer->writes || file->kind == FILE_ENDLESS)
        return size;
    /* The kernel has overwritten the size of its room for descriptors, and we'd lose any more. */
    if (transfer->flags & MSG_OOB || (file->is_local && transfer->message.msg_control))
        return 0;
    return transfer->flags & MSG_WAITALL ? size : MIN(size, file->read_least);
}

/* The remainder is a part of one message: it passes no descriptor again, opens no connection, and
 * like the kernel's own loop raises no SIGPIPE. */
static void make_it_a_sequel(struct transfer *transfer, const struct open_file *file)
{
    if (file->is_local || !transfer->writes) {
        transfer->message.msg_control = NULL;
        transfer->message.msg_controllen = 0;
    }
    if (transfer->writes)
        transfer->flags = (transfer->flags & ~(MSG_FASTOPEN | MSG_ZEROCOPY)) | MSG_NOSIGNAL;
}

static void find_transfer(struct finder *finder, struct transfer transfer)
{
    int fd = (int)finder->arguments[0];
    uint64_t size = 0, done = finder->done;
    auto_vector buffer_list buffers = {0};
    if (was_cut(finder))
        find_file_wait(finder, fd, transfer.writes);
    if (!done || !read_buffers(finder, &transfer, &buffers))
        return;
    vector_each (buffer, &buffers)
        size = MIN(size + MIN(buffer->iov_len, TRANSFER_MOST_BYTES), TRANSFER_MOST_BYTES);
    if (done >= size)
        return;
    struct open_file file = open_file_describe(finder->of->tid, fd);
    transfer.flags = transfer.flags_at ? finder->arguments[transfer.flags_at] : 0;
    uint64_t goal = goal_of(&transfer, &file, size);
    if (done >= goal)
        return;
    if (transfer.flags & MSG_PEEK) {
        add_step(finder, 0);
        return;
    }
    add_file_wait(finder, &file, fd, transfer.writes);
    make_it_a_sequel(&transfer, &file);
    struct system_call call = finder->of->call;
    bool is_one = transfer.buffers == ONE_BUFFER;
    struct system_call send = {is_one ? SYS_sendto : SYS_sendmsg, {fd}};
    send.arguments[is_one ? 3 : 2] = transfer.flags;
    if (file.kind == FILE_STREAM && transfer.writes && !transfer.flags_at &&
        thread_may_call(finder->of->tid, (long)send.number, send.arguments)) {
        call = send;
        transfer.buffers = is_one ? ONE_BUFFER : MESSAGE;
        transfer.flags_at = is_one ? 3 : 2;
    }

    size_t next = 0;
    uint64_t into = done;
    while (into >= buffers.items[next].iov_len)
        into -= buffers.items[next++].iov_len;
    const struct iovec *split = &buffers.items[next++];
    struct iovec *part = &finder->remainder->data.part;
    *part = (struct iovec){(void *)((uint64_t)split->iov_base + into),
                           MIN(split->iov_len - into, goal - done)};
    struct remainder_step *step = add_step(finder, finder->done);
    step->call = call;
    set_buffers(finder, &transfer, step, DATA_AT(finder, part), 1);
    if (done + part->iov_len == goal)
        return;
    step->rule.least = part->iov_len;
    step = add_step(finder, (int64_t)(done + part->iov_len));
    step->call = call;
    set_buffers(finder, &transfer, step, (uint64_t)transfer.message.msg_iov + next * sizeof *part,
                buffers.count - next);
}

/* The kernel has moved the offsets on. Into a pipe, it never moves more than fits at once. */
static void find_copy(const struct finder *finder, unsigned from, unsigned to, unsigned size)
{
    int tid = finder->of->tid, fd = (int)finder->arguments[to];
    uint64_t goal = MIN(finder->arguments[size], TRANSFER_MOST_BYTES);
    if (!was_cut(finder) && (!finder->done || (uint64_t)finder->done >= goal))
        return;
    struct open_file file = open_file_describe(tid, fd);
    if (was_cut(finder))
        find_file_wait(finder, file.kind == FILE_PIPE ? (int)finder->arguments[from] : fd,
                       file.kind != FILE_PIPE);
    if (was_cut(finder) || !file.blocks || file.kind == FILE_PIPE || file.kind == FILE_OTHER)
        return;
    add_file_wait(finder, &file, fd, true);
    uint64_t *arguments = add_step(finder, finder->done)->call.arguments;
    arguments[size] = goal - finder->done;
    /* Once it has moved something, it doesn't wait for an empty pipe. */
    if (finder->of->call.number == SYS_splice)
        arguments[size + 1] |= SPLICE_F_NONBLOCK;
}

static void find_messages(const struct finder *finder, bool writes)
{
    int tid = finder->of->tid, fd = (int)finder->arguments[0];
    uint32_t count = writes ? MIN((uint32_t)finder->arguments[2], IOV_MAX) : finder->arguments[2];
    if (was_cut(finder))
        find_file_wait(finder, fd, writes);
    if (!finder->done || finder->done >= count ||
        finder->arguments[3] & (MSG_DONTWAIT | (writes ? 0 : MSG_WAITFORONE)))
        return;
    struct open_file file = open_file_describe(tid, fd);
    /* Some kernels leave recvmmsg's interruption in the socket, to fail the next call. */
    bool has_error = !writes && (!finder->of->was_in_remainder || finder->of->has_progressed);
    int error = has_error && file.blocks ? open_file_take_error(tid, fd) : 0;
    bool is_late =
        !writes && finder->arguments[4] && !read_timeout_ns(finder, finder->arguments[4], 1);
    /* On a stream, the last message may have gone in part. */
    if (file.kind != FILE_DATAGRAMS || is_late || (error && error != EINTR && error != ERESTARTSYS))
        return;
    add_file_wait(finder, &file, fd, writes);
    uint64_t *arguments = add_step(finder, finder->done)->call.arguments;
    arguments[1] += finder->done * sizeof(struct mmsghdr);
    arguments[2] = count - finder->done;
}

static void find_random(const struct finder *finder)
{
    uint64_t goal = MIN(finder->arguments[1], TRANSFER_MOST_BYTES);
    if (!finder->done || (uint64_t)finder->done >= goal)
        return;
    uint64_t *arguments = add_step(finder, finder->done)->call.arguments;
    arguments[0] += finder->done;
    arguments[1] = goal - finder->done;
}

void remainder_find(const struct interrupted_call *interrupted, struct remainder *remainder)
{
    struct finder finder = {interrupted, interrupted->call.arguments, MAX(interrupted->result, 0),
                            remainder};
    uint64_t number = interrupted->call.number;
    *remainder = (struct remainder){0};
    switch (number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_write:
        return find_transfer(&finder, (struct transfer){.writes = number == SYS_write});
    case SYS_readv:
    case SYS_preadv:
    case SYS_writev:
        return find_transfer(&finder, (struct transfer){.writes = number == SYS_writev,
                                                        .buffers = VECTOR_OF_BUFFERS});
    case SYS_preadv2:
    case SYS_pwritev2:
        if (!(finder.arguments[5] & RWF_NOWAIT))
            find_transfer(&finder, (struct transfer){.writes = number == SYS_pwritev2,
                                                     .buffers = VECTOR_OF_BUFFERS});
        return;
    case SYS_recvfrom:
    case SYS_sendto:
        return find_transfer(&finder,
                             (struct transfer){.writes = number == SYS_sendto, .flags_at = 3});
    case SYS_recvmsg:
    case SYS_sendmsg:
        return find_transfer(
            &finder,
            (struct transfer){.writes = number == SYS_sendmsg, .buffers = MESSAGE, .flags_at = 2});
    case SYS_recvmmsg:
    case SYS_sendmmsg:
        return find_messages(&finder, number == SYS_sendmmsg);
    case SYS_sendfile:
        return find_copy(&finder, 1, 0, 3);
    case SYS_splice:
    case SYS_copy_file_range:
        return find_copy(&finder, 0, 2, 4);
    case SYS_getrandom:
        return find_random(&finder);
    case SYS_accept:
    case SYS_accept4:
        if (was_cut(&finder))
            find_file_wait(&finder, (int)finder.arguments[0], false);
        return;
    case SYS_connect:
        if (was_cut(&finder))
            find_connect(&finder);
        return;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return find_epoll_wait(&finder);
    case CALL_EPOLL_PWAIT2:
    case SYS_semtimedop:
        return find_timed_wait(&finder, 3);
    case SYS_rt_sigtimedwait:
        return find_timed_wait(&finder, 2);
    case SYS_select:
        return find_select(&finder, 4, TIMEOUT_IN_TIMEVAL);
    case SYS_pselect6:
        return find_select(&finder, 4, TIMEOUT_IN_TIMESPEC);
    case SYS_ppoll:
        return find_select(&finder, 2, TIMEOUT_IN_TIMESPEC);
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return find_events(&finder);
    case SYS_io_uring_enter:
        return find_ring_wait(&finder);
    default:
        return;
    }
}

void remainder_update_timeout(int tid, struct remainder *remainder)
{
    if (!remainder->deadline_ns)
        return;
    uint64_t left_ns = remainder->deadline_ns - MIN(remainder->deadline_ns, monotonic_ns());
    if (remainder->timeout_place == TIMEOUT_IN_TIMEVAL)
        left_ns += MICROSECOND_NS - 1;
    struct timespec left = {(time_t)(left_ns / SECOND_NS), (long)(left_ns % SECOND_NS)};
    if (remainder->timeout_place == TIMEOUT_IN_TIMEVAL)
        left.tv_nsec /= MICROSECOND_NS;
    if (remainder->timeout_place == TIMEOUT_IN_DATA)
        remainder->data.timeout = left;
    else if (remainder->timeout_place == TIMEOUT_IN_ARGUMENT)
        remainder->steps[0].call.arguments[remainder->timeout_at] =
            MIN((left_ns + MILLISECOND_NS - 1) / MILLISECOND_NS, INT_MAX);
    else
        process_write(tid, remainder->timeout_at, &left, sizeof left);
}
