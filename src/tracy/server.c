#include "tracy/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "analysis/cost.h"
#include "base/text.h"
#include "sys/clock.h"
#include "sys/thread.h"
#include "tracy/handover.h"
#include "tracy/peer.h"

#define NS_PER_SECOND UINT64_C(1000000000)
/* For a viewer that has been sent all to ask what it still needs. */
#define PATIENCE_NS (30 * NS_PER_SECOND)
/* A viewer is told the length of a tick once, so it should have been measured over this long. A
 * recorder that knows it in advance may never say it again, hence the second limit. */
#define CLOCK_SETTLING_NS (NS_PER_SECOND / 20)
#define LONGEST_SETTLING_NS (NS_PER_SECOND / 2)

enum {
    MOST_VIEWERS = 4,
    /* With those that have not said who they are, of which the oldest makes way. */
    MOST_PEERS = 16,
    /* How often to look at a growing trace while it has a viewer, and at the time otherwise. */
    FOLLOWING_MS = 10,
    IDLE_MS = 250,
};

struct tracy_server {
    struct tracy_options options;
    struct tracy_source source;
    int listener, broadcaster, handover; /* each is -1 once it is closed */
    VECTOR(struct tracy_peer *) peers;   /* the oldest first */
    uint64_t started_ns, announced_ns, accept_ns;
    bool is_recording, has_thread;
    pthread_t thread;
    int stop_pipe[2]; /* a byte in it ends the thread */
    atomic_bool is_written, is_over;
    _Atomic uint64_t closing_ns; /* when to stop listening, or 0 */
    bool one_has_all, one_has_left;
    bool told_of_rubbish, told_of_size;
    uint32_t refused_version;
};

struct error *tracy_server_open(const struct tracy_options *options, struct tracy_server **out)
{
    struct tracy_server *server = allocate(1, sizeof *server);
    *server = (struct tracy_server){
        .options = *options,
        .source = {.selection = options->selection, .least_ns = options->least_ns},
        .broadcaster = -1,
        .handover = -1,
        .stop_pipe = {-1, -1},
        .refused_version = tracy_protocol_at(0)->version,
    };
    struct error *error = tracy_listen(&server->options.address, &server->listener);
    if (!error && options->announced)
        error = tracy_broadcast_open(&server->options.address, &server->broadcaster);
    if (!error && options->hands_over)
        server->handover = tracy_handover_open(&server->options.address);
    if (error)
        tracy_server_close(take(server));
    *out = server;
    return error;
}

const struct tracy_address *tracy_server_address(const struct tracy_server *server)
{
    return &server->options.address;
}

static size_t count_peers(const struct tracy_server *server, enum tracy_phase phase)
{
    size_t count = 0;
    vector_each (peer, &server->peers)
        count += (*peer)->session.phase == phase;
    return count;
}

static bool has_viewer(const struct tracy_server *server)
{
    return count_peers(server, PHASE_GREETED) || count_peers(server, PHASE_SERVING);
}

enum tracy_state tracy_server_state(const struct tracy_server *server)
{
    if (has_viewer(server))
        return TRACY_SERVING;
    return server->listener < 0 || server->one_has_all ||
                   (server->one_has_left && server->is_recording)
               ? TRACY_DONE
               : TRACY_WAITING;
}

static void announce(struct tracy_server *server, int32_t seconds_running)
{
    auto_free char *program = text_printable(tracy_source_program(&server->source));
    tracy_broadcast(server->broadcaster, &server->options.address,
                    &(struct tracy_announcement){server->options.announced->version, getpid(),
                                                 seconds_running, program});
}

/* Viewers that are there stay. */
static void stop_listening(struct tracy_server *server)
{
    if (server->announced_ns && server->broadcaster >= 0)
        announce(server, -1);
    close_indirect(&server->listener);
    close_indirect(&server->broadcaster);
    close_indirect(&server->handover);
    server->listener = server->broadcaster = server->handover = -1;
}

static void drop_peer(struct tracy_server *server, size_t position)
{
    struct tracy_peer **peer = &server->peers.items[position];
    tracy_peer_close(*peer);
    memmove(peer, peer + 1, (--server->peers.count - position) * sizeof *peer);
}

static void accept_peer(struct tracy_server *server, uint64_t now_ns)
{
    struct tracy_peer *peer = tracy_peer_accept(server->listener, now_ns);
    if (!peer) {
        /* Without descriptors, trying again at once would spin. */
        server->accept_ns = errno == EAGAIN ? 0 : now_ns + NS_PER_SECOND;
        return;
    }
    for (size_t i = 0; server->peers.count == MOST_PEERS; i++)
        if (server->peers.items[i]->session.phase != PHASE_SERVING)
            drop_peer(server, i);
    vector_push(&server->peers, peer);
}

static bool has_settled(const struct tracy_server *server, uint64_t now_ns)
{
    const struct trace *trace = server->source.trace;
    const struct trace_clock *clock = &trace->described.clock;
    return !server->source.is_growing ||
           (clock->tick_fs && (as_real(clock->ticks) * trace_tick_ns(trace) >= CLOCK_SETTLING_NS ||
                               now_ns - server->started_ns >= LONGEST_SETTLING_NS));
}

static void attend(struct tracy_server *server, struct tracy_peer *peer, uint64_t now_ns)
{
    struct tracy_session *session = &peer->session;
    tracy_peer_attend(peer, now_ns);
    if (session->phase == PHASE_GREETED && count_peers(server, PHASE_SERVING) == MOST_VIEWERS) {
        tracy_session_turn_away(session);
        tracy_peer_transmit(peer);
    } else if (session->phase == PHASE_GREETED && has_settled(server, now_ns)) {
        tracy_session_welcome(session, &server->source);
        peer->has_more = true;
    }
}

/* Tells what became of a peer. False if it stays. */
static bool see_off(struct tracy_server *server, struct tracy_peer *peer, uint64_t now_ns)
{
    const struct tracy_session *session = &peer->session;
    bool is_sent = tracy_peer_is_sent(peer);
    bool is_silent = (is_sent || server->one_has_all) && now_ns - peer->active_ns >= PATIENCE_NS;
    if (session->phase <= PHASE_SERVING && !peer->has_closed && !peer->has_failed && !is_silent)
        return false;

    struct tracy_news news = {NEWS_LEFT, session->version, session->feed.zones.sent,
                              session->feed.left_out};
    bool is_new = true;
    if (session->phase == PHASE_GREETING || session->phase == PHASE_TURNED_AWAY) {
        is_new = false;
    } else if (session->phase == PHASE_RUBBISH) {
        news.kind = NEWS_RUBBISH;
        is_new = !server->told_of_rubbish;
        server->told_of_rubbish = true;
    } else if (session->phase == PHASE_MISMATCHED) {
        news.kind = NEWS_MISMATCH;
        is_new = server->refused_version != session->version;
        server->refused_version = session->version;
    } else if (is_sent && (session->phase == PHASE_ENDED || !peer->has_failed)) {
        news.kind = NEWS_SERVED;
        server->one_has_all = true;
    } else {
        server->one_has_left = true;
        is_new = !server->source.is_growing; /* the terminal is the program's */
    }
    if (is_new)
        server->options.tell(&news);
    return true;
}

/* What is selected is only known once it is sent. */
static void check_size(struct tracy_server *server)
{
    bool is_all = !server->source.least_ns && selection_is_whole(&server->source.selection);
    uint64_t zones = is_all ? server->source.trace->calls : 0;
    vector_each (peer, &server->peers)
        zones = MAX(zones, (*peer)->session.feed.zones.sent);
    if (zones < TRACY_MANY_ZONES || server->told_of_size)
        return;
    server->told_of_size = true;
    server->options.tell(&(struct tracy_news){NEWS_TOO_LARGE, .zones = zones});
}

static void take_end_of_trace(struct tracy_server *server)
{
    trace_catch_up(server->source.trace);
    server->source.is_growing = false;
}

static void do_round(struct tracy_server *server, uint64_t now_ns)
{
    if (server->source.is_growing && server->is_written)
        take_end_of_trace(server);
    uint64_t closing_ns = server->closing_ns;
    auto_close int asker = server->source.is_growing ? -1 : tracy_handover_asker(server->handover);
    if (asker >= 0 || (closing_ns && now_ns >= closing_ns))
        stop_listening(server);
    bool is_announcing = server->broadcaster >= 0 && now_ns - server->announced_ns >= NS_PER_SECOND;
    if (server->source.is_growing && (has_viewer(server) || is_announcing))
        trace_catch_up(server->source.trace);
    if (is_announcing) {
        announce(server, (int32_t)((now_ns - server->started_ns) / NS_PER_SECOND));
        server->announced_ns = now_ns;
    }
    check_size(server);
    if (server->listener >= 0 && now_ns >= server->accept_ns)
        accept_peer(server, now_ns);
    for (size_t i = 0; i < server->peers.count;) {
        attend(server, server->peers.items[i], now_ns);
        if (see_off(server, server->peers.items[i], now_ns))
            drop_peer(server, i);
        else
            i++;
    }
}

/* Waits until there is something to do. False if that is to stop. */
static bool await_work(struct tracy_server *server, int stop_fd)
{
    struct pollfd watched[3 + MOST_PEERS] = {
        {.fd = stop_fd, .events = POLLIN},
        {.fd = monotonic_ns() >= server->accept_ns ? server->listener : -1, .events = POLLIN},
        {.fd = server->source.is_growing ? -1 : server->handover, .events = POLLIN},
    };
    size_t count = 3;
    int most_ms = server->source.is_growing && has_viewer(server) ? FOLLOWING_MS : IDLE_MS;
    vector_each (item, &server->peers) {
        struct tracy_peer *peer = *item;
        watched[count++] = (struct pollfd){.fd = peer->fd, .events = tracy_peer_events(peer)};
        if (tracy_peer_can_go_on(peer))
            most_ms = 0;
    }
    poll(watched, count, most_ms);
    return !watched[0].revents;
}

bool tracy_server_run(struct tracy_server *server, int stop_fd)
{
    do {
        do_round(server, monotonic_ns());
        if (!server->source.is_growing && tracy_server_state(server) == TRACY_DONE)
            return true;
    } while (await_work(server, stop_fd));
    return false;
}

void tracy_server_use(struct tracy_server *server, struct trace *trace)
{
    server->source.trace = trace;
    server->started_ns = monotonic_ns();
}

static void *follow(void *argument)
{
    struct tracy_server *server = argument;
    own_thread_give_way();
    if (tracy_server_run(server, server->stop_pipe[0]))
        stop_listening(server);
    server->is_over = true;
    return NULL;
}

struct error *tracy_server_follow(struct tracy_server *server, int fd)
{
    struct trace *trace;
    struct error *error = trace_open_growing(fd, &trace);
    if (error)
        return error;
    tracy_server_use(server, trace);
    server->is_recording = server->source.is_growing = true;
    server->has_thread = pipe2(server->stop_pipe, O_CLOEXEC) == 0 &&
                         own_thread_start(&server->thread, follow, server);
    return server->has_thread ? NULL : error_new("cannot start a thread");
}

static void join_thread(struct tracy_server *server)
{
    if (server->has_thread && write(server->stop_pipe[1], "", 1) == 1)
        pthread_join(server->thread, NULL);
    server->has_thread = false;
}

void tracy_server_stop_following(struct tracy_server *server)
{
    join_thread(server);
    take_end_of_trace(server);
}

void tracy_server_go_on_alone(struct tracy_server *server)
{
    server->is_written = true;
}

bool tracy_server_is_over(const struct tracy_server *server)
{
    return server->is_over;
}

void tracy_server_await(struct tracy_server *server, uint64_t closing_ns)
{
    server->closing_ns = closing_ns;
    pthread_join(server->thread, NULL);
    server->has_thread = false;
}

void tracy_server_close(struct tracy_server *server)
{
    if (!server)
        return;
    join_thread(server);
    stop_listening(server);
    vector_each (peer, &server->peers)
        tracy_peer_close(*peer);
    vector_free(&server->peers);
    tracy_source_free(&server->source);
    if (server->is_recording)
        trace_close(server->source.trace);
    close_indirect(&server->stop_pipe[0]);
    close_indirect(&server->stop_pipe[1]);
    free(server);
}
