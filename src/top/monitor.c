#include "top/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "sys/clock.h"
#include "sys/descriptor.h"
#include "sys/thread.h"
#include "top/stream.h"

enum {
    READ_BYTES = 256 << 10,
    /* Holds many blocks, so that the recorder doesn't wait while a snapshot is made. */
    PIPE_BYTES = 1 << 20,
    /* Some screens full. */
    KEPT_OUTPUT_BYTES = 16 << 10,
    TASK_BYTES = 128,
    /* How often to tell of the start's progress, and to look after a program that is to end. */
    TICK_MS = 200,
    NS_PER_MS = 1000000,
};

#define GRACE_NS (MONITOR_GRACE_SECONDS * UINT64_C(1000000000))

struct monitor {
    struct progress progress;
    pthread_mutex_t lock; /* guards `task` */
    char task[TASK_BYTES];

    const struct monitor_options *options;
    int trace_fd, output_fd, requests_fd; /* the last two are -1 after their end */
    struct stream stream;
    buffer output, unsent;
    bool output_is_cut;
    uint64_t intervals, ticked_ns;
    uint64_t quit_ns; /* when that was asked for, or 0 */
};

bool read_some(int fd, buffer *into)
{
    vector_reserve(into, into->count + READ_BYTES);
    ssize_t size = read(fd, into->items + into->count, READ_BYTES);
    into->count += MAX(size, 0);
    return size > 0 || (size < 0 && (errno == EINTR || errno == EAGAIN));
}

static void note_task(struct progress *self, const char *task, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    struct monitor *monitor = (struct monitor *)self;
    pthread_mutex_lock(&monitor->lock);
    snprintf(monitor->task, sizeof monitor->task, "%s", task ? task : "");
    pthread_mutex_unlock(&monitor->lock);
}

static void read_output(struct monitor *monitor)
{
    buffer *output = &monitor->output;
    size_t before = output->count;
    if (!read_some(monitor->output_fd, output)) {
        close(monitor->output_fd);
        monitor->output_fd = -1;
    }
    for (size_t i = before; i < output->count; i++)
        output->items[i] = output->items[i] ? output->items[i] : ' ';
    if (output->count > KEPT_OUTPUT_BYTES) {
        vector_drop_first(output, output->count - KEPT_OUTPUT_BYTES);
        monitor->output_is_cut = true;
    }
}

static void queue_snapshot(struct monitor *monitor, bool ends_interval, struct snapshot *head,
                           struct draft *draft)
{
    stream_describe(&monitor->stream, ends_interval, head, draft);
    pthread_mutex_lock(&monitor->lock);
    head->task = draft_add_text(draft, monitor->task);
    pthread_mutex_unlock(&monitor->lock);
    head->output = draft_add_text(draft, buffer_finish(&monitor->output));
    monitor->output.count--;
    head->output_is_cut = monitor->output_is_cut;
    draft_finish(draft, head, &monitor->unsent);
}

static void send_some(struct monitor *monitor, int flags)
{
    buffer *unsent = &monitor->unsent;
    ssize_t size =
        send(monitor->options->socket, unsent->items, unsent->count, flags | MSG_NOSIGNAL);
    if (size < 0)
        size = errno == EAGAIN || errno == EINTR ? 0 : (ssize_t)unsent->count;
    vector_drop_first(unsent, size);
}

/* The recorder takes SIGTERM as a call to detach. A launched program is in our process group. */
static void read_requests(struct monitor *monitor)
{
    char byte;
    bool is_launched = !monitor->options->record.pid;
    if (read(monitor->requests_fd, &byte, 1) != 1)
        monitor->requests_fd = -1;
    if (!monitor->quit_ns) {
        monitor->quit_ns = monotonic_ns();
        kill(is_launched ? 0 : getpid(), SIGTERM);
    } else if (is_launched && monitor->requests_fd >= 0) {
        kill(0, SIGKILL);
    }
}

static void hasten_the_end(const struct monitor *monitor)
{
    const struct descriptions *described = &monitor->stream.trace.described;
    /* The recorder would wait on for descendants that have left the group, such as daemons. */
    if (described->threads.count && !process_exists((int)described->threads.items[0].pid))
        kill(getpid(), SIGTERM);
    else if (monotonic_ns() - monitor->quit_ns > GRACE_NS)
        kill(0, SIGKILL);
}

/* While the display takes nothing, the interval just gets longer. */
static void keep_time(struct monitor *monitor)
{
    uint64_t intervals = stream_elapsed_ns(&monitor->stream) / monitor->options->interval_ns;
    bool is_due = intervals > monitor->intervals;
    bool ticks = monotonic_ns() - monitor->ticked_ns >= (uint64_t)TICK_MS * NS_PER_MS;
    monitor->ticked_ns = ticks ? monotonic_ns() : monitor->ticked_ns;
    if (monitor->quit_ns && ticks && !monitor->options->record.pid)
        hasten_the_end(monitor);
    if (monitor->unsent.count || !(is_due || (ticks && !monitor->intervals)))
        return;
    monitor->intervals = MAX(intervals, monitor->intervals);
    queue_snapshot(monitor, is_due, &(struct snapshot){0}, &(struct draft){0});
}

static void *follow(void *argument)
{
    struct monitor *monitor = argument;
    for (;;) {
        struct pollfd ready[] = {
            {.fd = monitor->trace_fd, .events = POLLIN},
            {.fd = monitor->output_fd, .events = POLLIN},
            {.fd = monitor->requests_fd, .events = POLLIN},
            {.fd = monitor->unsent.count ? monitor->options->socket : -1, .events = POLLOUT},
        };
        poll(ready, COUNT_OF(ready), TICK_MS);
        if (ready[0].revents && !read_some(monitor->trace_fd, &monitor->stream.unread))
            return NULL;
        stream_catch_up(&monitor->stream);
        if (ready[1].revents)
            read_output(monitor);
        if (ready[2].revents)
            read_requests(monitor);
        if (ready[3].revents)
            send_some(monitor, MSG_DONTWAIT);
        keep_time(monitor);
    }
}

/* Streams that are no terminal stay as the user set them. */
static struct error *leave_terminal(struct monitor *monitor)
{
    int ends[2];
    auto_close int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || pipe2(ends, O_CLOEXEC))
        return error_from_errno("cannot take the program's output");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(fd == STDIN_FILENO ? nothing : ends[1], fd);
    close(ends[1]);
    monitor->output_fd = ends[0];
    fcntl(monitor->output_fd, F_SETFL, O_NONBLOCK);
    return NULL;
}

static void ignore_start(struct trace_follower *self, int fd)
{
    (void)self, (void)fd;
}

static void ignore_attach(const struct record_options *options, size_t processes,
                          uint64_t paused_ns)
{
    (void)options, (void)processes, (void)paused_ns;
}

static void ignore_outliving(size_t processes)
{
    (void)processes;
}

static struct error *record(struct monitor *monitor, struct record_result *result)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_from_errno("cannot make a pipe");
    auto_close int trace_fd = monitor->trace_fd = ends[0];
    pipe_enlarge(trace_fd, PIPE_BYTES);
    auto_free char *path = descriptor_alias(ends[1]);
    struct trace_follower follower = {.start = ignore_start};
    struct record_options options = monitor->options->record;
    options.output = path;
    options.follower = &follower;
    options.progress = &monitor->progress;
    options.on_attached = ignore_attach;
    options.on_outliving = ignore_outliving;

    pthread_t thread;
    bool is_followed = own_thread_start(&thread, follow, monitor); /* signals are the recorder's */
    struct error *err = !is_followed  ? error_new("cannot start a thread")
                        : options.pid ? record_attached(&options, result)
                                      : record_program(&options, result);
    close(ends[1]);
    if (is_followed)
        pthread_join(thread, NULL);
    return err;
}

void monitor_run(struct monitor_options *options)
{
    struct monitor monitor = {.progress.update = note_task,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .options = options,
                              .output_fd = -1,
                              .requests_fd = options->socket,
                              .ticked_ns = monotonic_ns()};
    struct record_result result = {.status = STATUS_OWN_FAILURE};
    auto_error struct error *err = setsid() < 0 ? error_from_errno("cannot start a session") : NULL;
    if (!err && options->keeps_terminal_clear && !options->record.pid)
        err = leave_terminal(&monitor);
    if (!err)
        err = record(&monitor, &result);
    if (monitor.output_fd >= 0)
        read_output(&monitor);

    struct draft draft = {0};
    struct snapshot last = {.is_last = true,
                            .status = record_result_ending(&result),
                            .attach_pause_ns = result.attach_pause_ns,
                            .detach_pause_ns = result.detach_pause_ns};
    last.error = draft_add_text(&draft, err ? err->message : NULL);
    last.hint = draft_add_text(&draft, err ? err->hint : NULL);
    queue_snapshot(&monitor, result.is_recorded, &last, &draft);
    while (monitor.unsent.count)
        send_some(&monitor, 0);
    record_result_free(&result);
    stream_free(&monitor.stream);
    close_indirect(&monitor.output_fd);
    vector_free(&monitor.output);
    vector_free(&monitor.unsent);
}
