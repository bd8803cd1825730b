/* Turns a plan into bytes, for one place in memory and one choice of functions. Pure. */
#pragma once

#include "agent/counters.h"
#include "agent/layout.h"
#include "agent/recipe.h"
#include "isa/emit.h"
#include "plan/plan.h"

struct routines {
    uint64_t record, syscall, started, stack_change, payload;
    uint64_t block_log, count, call, leave, jump, watched_jump;
    uint64_t untimed, hook;
};

/* What a function's probes do. agent/counters.h says how a call is counted. */
enum probe_kind {
    PROBE_KIND_OFF,
    PROBE_KIND_COUNTED,
    PROBE_KIND_TIMED,    /* from here on, calls may have events */
    PROBE_KIND_ADAPTIVE, /* either of those two, as its stubs decide for each call */
};

/* Each block of a counted function has these counters. */
enum block_counter {
    COUNTER_OF_ARRIVALS, /* other than by an edge below */
    COUNTER_OF_NEXT,
    COUNTER_OF_TARGET,
    COUNTERS_PER_BLOCK,
};

static inline uint32_t counter_of_block(uint32_t number, enum block_counter which)
{
    return FIRST_BLOCK_COUNTER + number * COUNTERS_PER_BLOCK + which;
}

struct recipes {
    buffer bytes;
    uint32_t (*places)[MOMENT_COUNT]; /* by function: one more than an offset in those, or 0 */
};

/* A module's part in `--libcalls`. */
enum libcall_side {
    SIDE_NONE,
    SIDE_CALLER,  /* a tail call that may leave the module gets a second mark */
    SIDE_RUNTIME, /* it gets only a mark of its own; and even functions that are not selected have
                     exits */
};

struct stub_request {
    uint64_t bias;    /* added to the image's addresses */
    uint64_t address; /* of the stubs */
    struct routines routines;
    const uint8_t *kinds; /* by function; NULL if all are timed */
    const bool *followed; /* the same, or NULL: a timed call may end at its exits; see ties.c */
    const bool *stepped;  /* the same; NULL for none */
    const bool *brief;    /* the same: its exits read no clock */
    const struct recipes *recipes; /* or NULL */
    enum libcall_side side;
    uint32_t first_function; /* the number that the plan's first function has in events */
    bool reports_start;      /* place PROBE_STARTED */
    /* Lists the toggles, and keeps a group's stubs out of reach once its doors are closed. */
    bool has_toggles;
    bool has_hooks;       /* every function gets stubs, and a hook in each toggle */
    uint32_t first_block; /* as `first_function` */
    struct counter_layout counters;
    bool locates;       /* entries and returns say where the thread is; see `where` in protocol.h */
    bool tells_callers; /* for --libcalls, where those may not be timed */
    bool is_plain;      /* probe no block, and every exit alike */
};

/* Bytes to write over the module's code. */
struct edit {
    uint32_t address; /* from the start of the code */
    uint32_t move;    /* whose door it is */
    uint8_t size;
    uint8_t bytes[INSN_MOST_BYTES];
};

typedef VECTOR(struct edit) edit_list;

/* A function's probe at its entry or at an exit. A jump at its start toggles it, so no thread ever
 * runs both it and the hook:
 *
 *      jmp 1f; HOOK; jmp end       only with hooks
 *   1: PROBE                       only if it is selected
 *   end: */
struct probe_toggle {
    uint32_t function, start, end;
};

/* Offsets in the stubs, for one move. */
struct labels {
    uint32_t door, start, after_entry;
};

struct stubs {
    struct code code;
    VECTOR(struct point) points;
    edit_list edits;       /* nearly in order of address */
    struct labels *labels; /* by move */
    VECTOR(struct probe_toggle) toggles;
    VECTOR(uint32_t) groups_out_of_reach;
};

/* Whether the stubs use the thread register even while nothing is recorded. */
bool stubs_need_thread_register(const struct plan *plan, const struct stub_request *request);

/* The probes that a move gets, but for hooks. */
unsigned stubs_own_probes(const struct stub_request *request, const struct move *move);

#define DOOR_MOST_SPANS 2

/* The bytes of the code that a move's edits cover. Returns how many spans those are. */
size_t door_spans(const struct move *move, struct range spans[DOOR_MOST_SPANS]);

/* At least the size of the code and the points, wherever they go. 0 if there is nothing to patch.
 */
size_t stubs_size_bound(const struct plan *plan, const struct stub_request *request);

/* Fails if some address is out of reach of the stubs. */
must_check struct error *stubs_build(const struct plan *plan, const struct image *image,
                                     const struct stub_request *request, struct stubs *stubs);
/* The same, but it only lists the groups that are out of reach, whose bytes are then wrong. */
void stubs_draft(const struct plan *plan, const struct image *image,
                 const struct stub_request *request, struct stubs *stubs);
void stubs_free(struct stubs *stubs);
