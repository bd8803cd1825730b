/* The dialogue with one viewer, as bytes in and bytes out. It touches no socket and no clock, and
 * trusts nothing that comes in. */
#pragma once

#include "tracy/feed.h"

enum tracy_phase {
    PHASE_GREETING, /* the viewer has yet to name its version */
    PHASE_GREETED,  /* it waits for tracy_session_welcome or tracy_session_turn_away */
    PHASE_SERVING,
    /* In these, what is left of the output is its last. */
    PHASE_ENDED,       /* the viewer said so */
    PHASE_TURNED_AWAY, /* there was no room for it */
    PHASE_MISMATCHED,  /* we don't speak its `version` */
    PHASE_RUBBISH,
};

struct tracy_query {
    uint8_t type;
    uint64_t key;
    uint32_t extra;
    uint64_t due_ns; /* if its answer is put off */
};

/* Zeroed memory is a new session, which must not move. */
struct tracy_session {
    enum tracy_phase phase;
    uint32_t version;
    struct tracy_feed feed;
    buffer input; /* the caller appends to it */
    VECTOR(struct tracy_query) put_off;
    uint64_t sent_ns; /* when there last was output */
};

void tracy_session_free(struct tracy_session *session);

void tracy_session_welcome(struct tracy_session *session, struct tracy_source *source);
void tracy_session_turn_away(struct tracy_session *session);

/* Takes input, and adds a few frames at most to the output. `now_ns` is any steady time. Returns
 * whether it could do more at once. */
bool tracy_session_work(struct tracy_session *session, uint64_t now_ns);

/* The caller empties it. */
static inline buffer *tracy_session_output(struct tracy_session *session)
{
    return &session->feed.wire.output;
}
