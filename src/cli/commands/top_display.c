#include "cli/commands/top_display.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/commands/top_screen.h"
#include "cli/print/message.h"
#include "cli/print/units.h"

struct display {
    const struct top_options *options;
    struct top_screen screen; /* without `curses`, tables are plain */
    int socket, signals;
    buffer received;
    struct snapshot *shown, *last;
    uint64_t intervals;
    int write_errno; /* of the last table that could not be printed */
    bool is_quitting, has_lost_terminal;
};

static void print_table(struct display *display, const struct snapshot *snapshot)
{
    struct terminal terminal = terminal_of(stdout);
    struct top_view view = display->options->view;
    auto_vector top_rows rows = top_select(snapshot, &view);
    rows.count = MIN(rows.count, display->options->rows);
    top_print_summary(&terminal, snapshot, &view);
    top_print_rows(&terminal, snapshot, &view, rows.items, rows.count);
    bool has_muted = false;
    vector_each (row, &rows)
        has_muted |= (*row)->is_muted;
    if (has_muted)
        terminal_print_line(&terminal, STYLE_DIM, TOP_MUTED_LEGEND);
    putchar('\n');
    if (fflush(stdout) != 0 || ferror(stdout))
        display->write_errno = errno;
    clearerr(stdout);
}

static void quit(struct display *display)
{
    display->is_quitting = true;
    display->screen.message = display->options->monitor.record.pid
                                  ? "detaching…"
                                  : "waiting for the program to end; q kills it";
    send(display->socket, "q", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* For causes other than the user, whose second word alone kills a program. */
static void quit_once(struct display *display)
{
    if (!display->is_quitting)
        quit(display);
}

static void take_snapshot(struct display *display, struct snapshot *snapshot)
{
    if (snapshot->is_last) {
        display->last = snapshot;
        return;
    }
    display->intervals += snapshot->span_ns > 0;
    if (!display->screen.curses && snapshot->span_ns && !display->is_quitting)
        print_table(display, snapshot);
    if (display->write_errno ||
        (snapshot->span_ns && display->intervals == display->options->count))
        quit_once(display);
    if (display->screen.is_frozen) {
        free(snapshot);
        return;
    }
    free(display->shown);
    display->shown = snapshot;
}

/* The monitor and the program run on. */
static void suspend(struct display *display)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGTSTP);
    curses_leave(display->screen.curses);
    sighandler_t handler = signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    signal(SIGTSTP, handler);
}

static void take_signals(struct display *display)
{
    struct signalfd_siginfo info;
    while (read(display->signals, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGTSTP)
            suspend(display);
        else if (info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL)
            quit(display);
        else if (info.ssi_signo != SIGWINCH)
            quit_once(display);
    }
}

/* Those that were ignored, as under nohup, stay so. */
static void block_signals(sigset_t *taken, sigset_t *original)
{
    static const int numbers[] = {SIGINT,  SIGQUIT, SIGTERM, SIGHUP,  SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGPIPE, SIGXCPU, SIGTSTP, SIGWINCH};
    sigemptyset(taken);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(taken, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, taken, original);
}

/* The screen waits for the first snapshot, so that an early error finds the terminal untouched. */
static bool has_screen(const struct display *display)
{
    return display->screen.curses && display->shown && !display->has_lost_terminal;
}

static void show_until_the_end(struct display *display)
{
    while (!display->last) {
        /* A job in the background would be stopped for touching the terminal, and could then not
         * end. */
        bool is_showing =
            has_screen(display) && !(display->is_quitting && is_in_background(stdout));
        if (is_showing)
            top_screen_draw(&display->screen, display->shown);
        struct pollfd ready[] = {{.fd = display->socket, .events = POLLIN},
                                 {.fd = display->signals, .events = POLLIN},
                                 {.fd = is_showing ? STDIN_FILENO : -1, .events = POLLIN}};
        poll(ready, COUNT_OF(ready), -1);
        if (ready[2].revents & (POLLHUP | POLLERR | POLLNVAL)) {
            display->has_lost_terminal = true;
            quit_once(display);
        } else if (ready[2].revents && top_screen_read_keys(&display->screen)) {
            quit(display);
        }
        take_signals(display);
        if (ready[0].revents && !read_some(display->socket, &display->received))
            return;
        for (struct snapshot *snapshot; (snapshot = snapshot_take(&display->received));)
            take_snapshot(display, snapshot);
    }
}

static void print_what_was_held_back(const struct snapshot *snapshot)
{
    struct terminal terminal = terminal_of(stdout);
    const char *line = snapshot_string(snapshot, snapshot->output);
    if (snapshot->output_is_cut) {
        terminal_print_line(&terminal, STYLE_DIM, "(the program's earlier output was dropped)");
        const char *end = strchr(line, '\n');
        line = end && end[1] ? end + 1 : line;
    }
    while (*line)
        line = top_print_output_line(&terminal, STYLE_PLAIN, line);
    auto_free char *notes = string_copy(snapshot_string(snapshot, snapshot->notes));
    for (char *rest = notes; rest && *rest;)
        print_warning("%s", strsep(&rest, "\n"));
}

static int conclude_without_word(const struct display *display, int monitor_status)
{
    int pid = display->options->monitor.record.pid;
    int number = WIFSIGNALED(monitor_status) ? WTERMSIG(monitor_status) : 0;
    /* SIGTERM ends it only before it has begun. */
    if (display->is_quitting && number == SIGTERM)
        return EXIT_SUCCESS;
    if (display->is_quitting && number == SIGKILL && !pid) {
        print_warning("the program did not end on SIGTERM, and was killed");
        return EXIT_SUCCESS;
    }
    print_error(error_hint(error_new("the recorder died: %s", number ? strsignal(number) : "error"),
                           "the program runs on with idle probes; the next attach takes them out"));
    return STATUS_OWN_FAILURE;
}

static int conclude(struct display *display, int monitor_status)
{
    const struct snapshot *last = display->last;
    int pid = display->options->monitor.record.pid;
    if (last || display->shown)
        print_what_was_held_back(last ? last : display->shown);
    if (!last)
        return conclude_without_word(display, monitor_status);
    if (last->error) {
        struct error *error = error_new("%s", snapshot_string(last, last->error));
        print_error(last->hint ? error_hint(error, "%s", snapshot_string(last, last->hint))
                               : error);
        return last->status;
    }
    if (!display->is_quitting && last->span_ns)
        print_table(display, last);
    fflush(stdout);
    if (pid && display->is_quitting)
        fprintf(stderr, "fluoro: left %d as it was, with pauses of %s and %s\n", pid,
                format_duration(last->attach_pause_ns).text,
                format_duration(last->detach_pause_ns).text);
    else if (pid)
        fprintf(stderr, "fluoro: process %d %s\n", pid,
                last->detach_pause_ns ? "runs on untraced" : "has ended");
    errno = display->write_errno;
    if (errno && errno != EPIPE) {
        print_error(error_from_errno("cannot write the output"));
        return STATUS_OWN_FAILURE;
    }
    return display->is_quitting ? EXIT_SUCCESS : last->status;
}

static struct curses *load_screen(const struct top_options *options)
{
    struct curses *curses = NULL;
    if (options->is_plain || !terminal_is_capable(stdout) || !isatty(STDIN_FILENO))
        return NULL;
    auto_error struct error *err = curses_load(&curses);
    if (err)
        print_warning("%s, so the tables are plain", err->message);
    return curses;
}

int top_display(struct top_options *options)
{
    struct display display = {.options = options,
                              .screen = {.curses = load_screen(options), .view = options->view}};
    display.screen.view.is_live = true;
    options->monitor.keeps_terminal_clear = display.screen.curses;
    sigset_t taken, original;
    block_signals(&taken, &original);
    auto_close int signals = display.signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    int ends[2], monitor = -1, monitor_status = 0;
    if (signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ||
        (monitor = fork()) < 0) {
        print_error(error_from_errno("cannot start a process"));
        curses_close(display.screen.curses);
        return STATUS_OWN_FAILURE;
    }
    auto_close int own_end = ends[monitor == 0];
    close(ends[monitor != 0]);
    if (monitor == 0) {
        curses_close(display.screen.curses);
        sigprocmask(SIG_SETMASK, &original, NULL);
        options->monitor.socket = own_end;
        monitor_run(&options->monitor);
        return EXIT_SUCCESS;
    }
    display.socket = own_end;
    show_until_the_end(&display);
    curses_close(display.screen.curses);
    waitpid(monitor, &monitor_status, 0);
    int status = conclude(&display, monitor_status);
    vector_free(&display.received);
    free(display.shown);
    free(display.last);
    return status;
}
