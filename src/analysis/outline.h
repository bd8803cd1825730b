/* The calls of one stack as indented lines, with repeats folded, in bounded memory.
 *
 * Lines are held back while they may still fold. A call that repeats the one before it, with all
 * beneath it, joins that one; so does a short pattern of calls. When too many lines are held they
 * are all given out, and a call that is still open then gets a line for either end. */
#pragma once

#include "analysis/walk.h"

enum line_kind {
    LINE_CALL,
    LINE_PATTERN, /* the lines beneath it repeat together */
    LINE_OPEN,    /* the start of a long call, whose time is not known yet */
    LINE_CLOSE,   /* its end */
    LINE_LOST,    /* `repeats` events were dropped here */
    LINE_PAYLOAD,
};

struct outline_line {
    uint8_t kind, end;
    bool is_call;
    uint32_t function;
    uint32_t depth;
    uint32_t length;         /* while it is held: the lines that it spans, with itself */
    uint64_t repeats;        /* in a row, each time that the line above it ran */
    uint64_t shape;          /* a hash of all but the times and its own repeats */
    double ns;               /* of all the calls that it stands for; noise can make it negative */
    struct off_cpu off_cpu;  /* the ticks of those calls */
    struct payload *payload; /* of a LINE_PAYLOAD, or a call's argument, or NULL; the outline's */
    struct payload *result;  /* of a call; the same */
};

typedef VECTOR(struct outline_line) line_list;

/* Zeroed memory is an empty outline. */
struct outline {
    line_list ready; /* final lines, for the caller to read and then drop */

    line_list held;         /* parents before their children */
    VECTOR(uint32_t) items; /* places in `held` of the finished children of each open call */
    VECTOR(struct open_call) open;
    size_t given_out;     /* how many of the open calls have had their LINE_OPEN */
    size_t payload_bytes; /* of the lines that are held or ready */
    size_t held_payload_bytes;
};

void outline_enter(struct outline *outline, const struct frame *frame);

/* A call that is not `wanted` is left out, unless something beneath it was kept. */
void outline_leave(struct outline *outline, const struct frame *frame, double ns,
                   struct off_cpu off_cpu, bool wanted);

void outline_lose_events(struct outline *outline, uint64_t count);

/* Copies the payload. It folds only with its equals. An argument goes on the line of its call. */
void outline_add_payload(struct outline *outline, const struct payload *payload);

void outline_drop_ready(struct outline *outline);

/* Makes all lines ready. */
void outline_flush(struct outline *outline);

size_t outline_bytes(const struct outline *outline);
void outline_free(struct outline *outline);
