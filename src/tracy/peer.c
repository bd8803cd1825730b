#include "tracy/peer.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

enum {
    READ_BYTES = 64 << 10
};

struct tracy_peer *tracy_peer_accept(int listener, uint64_t now_ns)
{
    const int yes = 1;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return NULL;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    struct tracy_peer *peer = allocate(1, sizeof *peer);
    peer->fd = fd;
    peer->active_ns = now_ns;
    return peer;
}

void tracy_peer_close(struct tracy_peer *peer)
{
    close(peer->fd);
    tracy_session_free(&peer->session);
    free(peer);
}

static bool is_temporary(int number)
{
    return number == EAGAIN || number == EINTR;
}

/* A peer that asks without reading the answers is left to wait. */
static bool wants_input(const struct tracy_peer *peer)
{
    return peer->session.input.count < READ_BYTES;
}

static bool has_output(const struct tracy_peer *peer)
{
    return peer->session.feed.wire.output.count > 0;
}

static void receive(struct tracy_peer *peer, uint64_t now_ns)
{
    buffer *input = &peer->session.input;
    vector_reserve(input, input->count + READ_BYTES);
    ssize_t got = recv(peer->fd, input->items + input->count, READ_BYTES, 0);
    peer->has_closed = got == 0;
    peer->has_failed |= got < 0 && !is_temporary(errno);
    if (got > 0) {
        input->count += got;
        peer->active_ns = now_ns;
    }
}

void tracy_peer_transmit(struct tracy_peer *peer)
{
    buffer *output = tracy_session_output(&peer->session);
    if (!output->count)
        return;
    ssize_t sent =
        send(peer->fd, output->items + peer->written, output->count - peer->written, MSG_NOSIGNAL);
    peer->has_failed |= sent < 0 && !is_temporary(errno);
    peer->written += MAX(sent, 0);
    if (peer->written == output->count)
        peer->written = output->count = 0;
}

void tracy_peer_attend(struct tracy_peer *peer, uint64_t now_ns)
{
    if (wants_input(peer))
        receive(peer, now_ns);
    tracy_peer_transmit(peer);
    if (has_output(peer))
        return;
    if (!peer->session.feed.has_ended)
        peer->active_ns = now_ns;
    peer->has_more = tracy_session_work(&peer->session, now_ns);
    tracy_peer_transmit(peer);
}

short tracy_peer_events(const struct tracy_peer *peer)
{
    return (wants_input(peer) ? POLLIN : 0) | (has_output(peer) ? POLLOUT : 0);
}

bool tracy_peer_can_go_on(const struct tracy_peer *peer)
{
    return peer->has_more && !has_output(peer);
}

bool tracy_peer_is_sent(const struct tracy_peer *peer)
{
    const struct tracy_feed *feed = &peer->session.feed;
    return feed->has_ended && !feed->wire.filled && !has_output(peer);
}
