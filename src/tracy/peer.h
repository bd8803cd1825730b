/* One connection: moves a session's bytes through a socket that never blocks. */
#pragma once

#include "tracy/session.h"

struct tracy_peer {
    int fd;
    struct tracy_session session;
    size_t written; /* of the session's output */
    bool has_more;  /* work that needs no input */
    bool has_closed, has_failed;
    uint64_t active_ns; /* when it last asked something, or took in more of the trace */
};

/* NULL, with errno, if there is none. */
struct tracy_peer *tracy_peer_accept(int listener, uint64_t now_ns);
void tracy_peer_close(struct tracy_peer *peer);

/* Reads, lets the session work unless its last output is still waiting, and writes. */
void tracy_peer_attend(struct tracy_peer *peer, uint64_t now_ns);
void tracy_peer_transmit(struct tracy_peer *peer);

/* What to `poll` for. */
short tracy_peer_events(const struct tracy_peer *peer);
bool tracy_peer_can_go_on(const struct tracy_peer *peer);

/* Whether the whole trace has gone into the socket. */
bool tracy_peer_is_sent(const struct tracy_peer *peer);
