#include "tracy/session.h"

/* The viewer sends the queries that it has held back, and sees whether it is done, only when a
 * frame arrives. */
#define KEEP_ALIVE_NS UINT64_C(1000000000)
/* A new thread usually names itself just after it starts, and the recorder looks once a second. */
#define THREAD_NAMING_NS UINT64_C(1500000000)
/* The viewer asks nothing more while 8,188 answers are owed. */
#define MOST_PUT_OFF 2048

static void take_greeting(struct tracy_session *session, struct cursor *in)
{
    if (cursor_left(in) &&
        memcmp(in->at, TRACY_GREETING, MIN(cursor_left(in), TRACY_GREETING_SIZE)) != 0)
        session->phase = PHASE_RUBBISH;
    if (session->phase == PHASE_RUBBISH ||
        cursor_left(in) < TRACY_GREETING_SIZE + sizeof session->version)
        return;
    cursor_bytes(in, TRACY_GREETING_SIZE);
    session->version = cursor_unsigned(in, sizeof session->version);
    session->phase = tracy_protocol_find(session->version) ? PHASE_GREETED : PHASE_MISMATCHED;
    if (session->phase == PHASE_MISMATCHED)
        vector_push(tracy_session_output(session), HANDSHAKE_MISMATCH);
}

void tracy_session_welcome(struct tracy_session *session, struct tracy_source *source)
{
    tracy_feed_start(&session->feed, source, tracy_protocol_find(session->version));
    session->phase = PHASE_SERVING;
}

void tracy_session_turn_away(struct tracy_session *session)
{
    vector_push(tracy_session_output(session), HANDSHAKE_BUSY);
    session->phase = PHASE_TURNED_AWAY;
}

enum outcome {
    ANSWERED,
    NOT_YET, /* a recording may still bring a better answer, and the viewer asks only once */
    UNSOUND,
};

static enum outcome answer_thread(struct tracy_feed *feed, const struct tracy_query *query,
                                  bool may_wait)
{
    const struct tracy_lane *lane = tracy_lane_find(&feed->lanes, query->key);
    if (!lane)
        return UNSOUND;
    if (may_wait && lane->kind == LANE_OF_THREAD &&
        feed->reached_ns < feed->threads.items[lane->thread].first_ns + THREAD_NAMING_NS)
        return NOT_YET;
    if (query->type == QUERY_THREAD_NAME)
        tracy_answer_thread_name(&feed->lanes, lane);
    else
        tracy_answer_switched_names(&feed->lanes, lane);
    return ANSWERED;
}

static enum outcome answer(struct tracy_feed *feed, const struct tracy_query *query, bool may_wait)
{
    switch (query->type) {
    case QUERY_STRING:
        return tracy_answer_string(&feed->locations, query->key) ? ANSWERED : UNSOUND;
    case QUERY_LOCATION:
        return tracy_answer_location(&feed->locations, query->key) ? ANSWERED : UNSOUND;
    case QUERY_PLOT_NAME:
        return tracy_answer_plot_name(&feed->markers, query->key) ? ANSWERED : UNSOUND;
    case QUERY_THREAD_NAME:
    case QUERY_SWITCHED_NAMES:
        return answer_thread(feed, query, may_wait);
    case QUERY_ADDRESS:
        tracy_answer_address(&feed->samples, query->key);
        return ANSWERED;
    case QUERY_SYMBOL:
        tracy_answer_symbol(&feed->samples, query->key);
        return ANSWERED;
    case QUERY_CODE:
        tracy_answer_code(&feed->samples, query->key, query->extra);
        return ANSWERED;
    /* The peer chooses the path, so no file is ever served. */
    case QUERY_SOURCE_FILE:
        tracy_send_no_source_file(&feed->wire, query->key);
        return ANSWERED;
    case QUERY_PATH_START:
    case QUERY_PATH_PART:
        tracy_send(&feed->wire, ITEM_NO_OPERATION);
        return ANSWERED;
    default:
        return UNSOUND;
    }
}

static bool has_frame(struct tracy_session *session)
{
    return tracy_session_output(session)->count > 0;
}

static void take_queries(struct tracy_session *session, struct cursor *in, uint64_t now_ns)
{
    while (session->phase == PHASE_SERVING && cursor_left(in) >= TRACY_QUERY_SIZE &&
           !has_frame(session)) {
        struct tracy_query query = {.due_ns = now_ns + THREAD_NAMING_NS};
        query.type = cursor_unsigned(in, sizeof query.type);
        query.key = cursor_unsigned(in, sizeof query.key);
        query.extra = cursor_unsigned(in, sizeof query.extra);
        if (query.type == QUERY_END || query.type == QUERY_DISCONNECT) {
            session->phase = PHASE_ENDED;
            return;
        }
        bool may_wait = session->feed.source->is_growing && session->put_off.count < MOST_PUT_OFF;
        enum outcome outcome = answer(&session->feed, &query, may_wait);
        if (outcome == NOT_YET)
            vector_push(&session->put_off, query);
        else if (outcome == UNSOUND)
            session->phase = PHASE_RUBBISH;
    }
}

static void retry_put_off(struct tracy_session *session, uint64_t now_ns)
{
    size_t left = 0;
    vector_each (query, &session->put_off) {
        bool may_wait = session->feed.source->is_growing && now_ns < query->due_ns;
        if (has_frame(session) || answer(&session->feed, query, may_wait) == NOT_YET)
            session->put_off.items[left++] = *query;
    }
    session->put_off.count = left;
}

static bool serve(struct tracy_session *session, uint64_t now_ns)
{
    struct tracy_wire *wire = &session->feed.wire;
    retry_put_off(session, now_ns);
    bool has_more = has_frame(session) || tracy_feed_more(&session->feed);
    if (!has_frame(session) && !wire->filled && now_ns - session->sent_ns >= KEEP_ALIVE_NS)
        tracy_send(wire, ITEM_KEEP_ALIVE);
    /* The rest of a frame that filled up starts the next. */
    if (!has_frame(session))
        tracy_wire_flush(wire);
    if (has_frame(session))
        session->sent_ns = now_ns;
    return has_more || wire->filled;
}

bool tracy_session_work(struct tracy_session *session, uint64_t now_ns)
{
    buffer *input = &session->input;
    struct cursor in = cursor_over(input->items, input->count);
    if (session->phase == PHASE_GREETING)
        take_greeting(session, &in);
    take_queries(session, &in, now_ns);
    vector_drop_first(input, input->count - cursor_left(&in));
    return session->phase == PHASE_SERVING && serve(session, now_ns);
}

void tracy_session_free(struct tracy_session *session)
{
    tracy_feed_free(&session->feed);
    vector_free(&session->input);
    vector_free(&session->put_off);
}
