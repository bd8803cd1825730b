#include "cli/options/tracy_option.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "cli/options/help.h"
#include "cli/print/message.h"
#include "cli/print/units.h"
#include "sys/clock.h"
#include "tracy/zones.h"

/* For a first viewer, where no Ctrl-C can come. */
#define UNATTENDED_WAIT_NS UINT64_C(60000000000)

/* "0.14, 0.13 or 0.12". The caller frees it. */
static char *list_releases(void)
{
    auto_vector word_list releases = {0};
    for (size_t i = 0; tracy_protocol_at(i); i++)
        vector_push(&releases, tracy_protocol_at(i)->release);
    vector_push(&releases, NULL);
    return help_list_choices(releases.items);
}

static void warn_of_left_out(const struct tracy_left_out *left_out)
{
    if (left_out->deep_calls)
        print_warning("left out %s below level %s, which Tracy cannot nest",
                      format_counted(left_out->deep_calls, "call").text,
                      format_count(TRACY_MOST_DEPTH).text);
    if (left_out->crowded_calls)
        print_warning("left out %s on more stacks at once than Tracy can show; choose a part with "
                      "`fluoro view --tracy --from T --to T`",
                      format_counted(left_out->crowded_calls, "call").text);
    if (left_out->markers)
        print_warning("left out %s: values that are not finite, or more messages, plots or threads "
                      "than Tracy can hold",
                      format_counted(left_out->markers, "marker").text);
    if (left_out->late_part)
        print_warning("left out all after 39 hours, where Tracy's timeline ends");
}

static void tell(const struct tracy_news *news)
{
    auto_free char *releases = list_releases();
    switch (news->kind) {
    case NEWS_MISMATCH:
        print_error(
            error_hint(error_new("refused a Tracy viewer of protocol %" PRIu32, news->version),
                       "use Tracy %s", releases));
        break;
    case NEWS_RUBBISH:
        print_warning("dropped a connection that did not speak Tracy's protocol");
        break;
    case NEWS_TOO_LARGE:
        print_warning("%s zones or more may be too large for Tracy, which keeps all in memory (%s "
                      "so far); leave out the short ones, as with --min-time 1us",
                      format_count(news->zones).text,
                      format_size(news->zones * TRACY_BYTES_PER_ZONE).text);
        break;
    case NEWS_LEFT:
        fprintf(stderr, "fluoro: Tracy left before it had all\n");
        break;
    case NEWS_SERVED:
        fprintf(stderr, "fluoro: Tracy has all %s\n", format_counted(news->zones, "zone").text);
        warn_of_left_out(&news->left_out);
        break;
    }
}

/* 0.13 and 0.13.1 both name the protocol of 0.13. */
static struct error *find_release(const char *text, const struct tracy_protocol **protocol)
{
    for (size_t i = 0; (*protocol = tracy_protocol_at(i)); i++) {
        size_t length = strlen((*protocol)->release);
        if (!*text || (strncmp(text, (*protocol)->release, length) == 0 &&
                       (!text[length] || text[length] == '.')))
            return NULL;
    }
    auto_free char *releases = list_releases();
    return error_new("--tracy-broadcast: '%s' is not one of %s", text, releases);
}

static struct error *read_options(const struct tracy_option *option, struct tracy_options *options)
{
    *options =
        (struct tracy_options){.selection = SELECT_ALL, .least_ns = option->least_ns, .tell = tell};
    if (!option->address && (option->least_ns || option->broadcast))
        return error_hint(
            error_new("%s is about Tracy", option->broadcast ? "--tracy-broadcast" : "--min-time"),
            "add --tracy");
    if (!option->address)
        return NULL;
    struct error *error = tracy_address_parse(option->address, &options->address);
    if (error)
        return error_wrap(error, "--tracy");
    return option->broadcast ? find_release(option->broadcast, &options->announced) : NULL;
}

struct error *tracy_option_check(const struct tracy_option *option)
{
    struct tracy_options options;
    return read_options(option, &options);
}

static struct error *open_server(struct tracy_option *option, const struct selection *selection)
{
    struct tracy_options options;
    struct error *error = read_options(option, &options);
    options.selection = *selection;
    options.hands_over = option->is_unattended;
    if (!error && option->address)
        error = tracy_server_open(&options, &option->server);
    if (option->server && !tracy_address_is_loopback(&options.address))
        print_warning("Tracy has no password: anyone who can reach this port can read the trace");
    return error;
}

static void say_address(const struct tracy_option *option, const char *before, const char *after)
{
    auto_free char *address = tracy_address_text(tracy_server_address(option->server));
    fprintf(stderr, "fluoro: %s for Tracy on %s%s\n", before, address, after);
}

struct error *tracy_option_listen(struct tracy_option *option, const char *output)
{
    struct stat status;
    if (option->address && stat(output, &status) == 0 && !S_ISREG(status.st_mode))
        return error_hint(error_new("Tracy is served from the trace, and %s is not a file", output),
                          "write the trace to a regular file");
    struct error *error = open_server(option, &SELECT_ALL);
    if (option->server)
        say_address(option, "listening", "");
    return error;
}

static void start_following(struct trace_follower *follower, int fd)
{
    struct tracy_option *option = CONTAINER_OF(follower, struct tracy_option, follower);
    if (!option->server)
        return;
    auto_error struct error *error = tracy_server_follow(option->server, fd);
    option->has_trace = !error;
    if (error)
        print_warning("cannot serve Tracy: %s", error->message);
}

struct trace_follower *tracy_option_follower(struct tracy_option *option)
{
    option->follower.start = start_following;
    return option->server ? &option->follower : NULL;
}

/* Serves until it is done, or a signal says to end, which is no failure. One that came earlier
 * spares a viewer that is there already. */
static void serve_until_signalled(struct tracy_option *option, const char *waiting)
{
    sigset_t ending, job_control;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGQUIT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &ending, NULL);
    sigemptyset(&job_control);
    sigaddset(&job_control, SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &job_control, NULL);

    bool was_signalled = option->follower.was_told_to_end;
    while (sigtimedwait(&ending, NULL, &(struct timespec){0}) > 0)
        was_signalled = true;
    enum tracy_state state = tracy_server_state(option->server);
    if (state == TRACY_DONE || (state == TRACY_WAITING && was_signalled))
        return;
    auto_close int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    if (signals < 0)
        pthread_sigmask(SIG_UNBLOCK, &ending, NULL);
    if (state == TRACY_WAITING)
        say_address(option, waiting, " (Ctrl-C ends this)");
    else
        fprintf(stderr, "fluoro: sending Tracy the rest (Ctrl-C ends this)\n");
    tracy_server_run(option->server, signals);
}

void tracy_option_finish(struct tracy_option *option, bool is_recorded)
{
    if (option->has_trace && is_recorded) {
        tracy_server_stop_following(option->server);
        serve_until_signalled(option, "the recording has ended; waiting");
    }
    tracy_server_close(take(option->server));
}

void tracy_option_leave_running(struct tracy_option *option)
{
    if (option->has_trace) {
        tracy_server_go_on_alone(option->server);
        vector_push(&option->running, take(option->server));
    }
    tracy_server_close(take(option->server));
    option->has_trace = false;
    size_t kept = 0;
    vector_each (server, &option->running) {
        if (tracy_server_is_over(*server))
            tracy_server_close(*server);
        else
            option->running.items[kept++] = *server;
    }
    option->running.count = kept;
}

void tracy_option_await_all(struct tracy_option *option)
{
    uint64_t closing_ns = monotonic_ns() + UNATTENDED_WAIT_NS;
    vector_each (server, &option->running) {
        tracy_server_await(*server, closing_ns);
        tracy_server_close(*server);
    }
    vector_free(&option->running);
}

struct error *tracy_option_serve(struct tracy_option *option, struct trace *trace,
                                 const struct selection *selection)
{
    struct error *error = open_server(option, selection);
    if (!option->server)
        return error;
    tracy_server_use(option->server, trace);
    serve_until_signalled(option, "waiting");
    tracy_server_close(take(option->server));
    return NULL;
}
