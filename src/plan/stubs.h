/* Turns a plan into bytes, for one place in memory and one choice of functions. Pure. */
#pragma once

#include "agent/layout.h"
#include "agent/recipe.h"
#include "isa/emit.h"
#include "plan/plan.h"

struct routines {
    uint64_t record, syscall, started, switched, payload;
    uint64_t block_log, count, count_slowly;
    uint64_t untimed, hook;
};

/* What a module's blocks and counters are called among those of all modules. */
struct block_numbers {
    uint32_t first_block, first_counter;
};

/* In a plan that only counts, each block has these counters, and then each function has one. */
enum block_counter {
    COUNTER_OF_ARRIVALS, /* other than by an edge below */
    COUNTER_OF_NEXT,
    COUNTER_OF_TARGET,
    COUNTERS_PER_BLOCK,
};

static inline uint64_t counter_of_function(const struct plan *plan, uint32_t function)
{
    return plan->blocks.count * COUNTERS_PER_BLOCK + function;
}

struct recipes {
    buffer bytes;
    uint32_t (*places)[MOMENT_COUNT]; /* by function: one more than an offset in those, or 0 */
};

/* A module's part in `--libcalls`. */
enum libcall_side {
    SIDE_NONE,
    SIDE_CALLER,  /* a tail call gets a mark before its exit */
    SIDE_RUNTIME, /* it gets only a mark; and even functions that are not selected have exits */
};

struct stub_request {
    uint64_t bias;    /* added to the image's addresses */
    uint64_t address; /* of the stubs */
    struct routines routines;
    const bool *selected;          /* by function; NULL for all */
    const bool *stepped;           /* the same; NULL for none */
    const bool *brief;             /* the same: its exits read no clock */
    const struct recipes *recipes; /* or NULL */
    enum libcall_side side;
    uint32_t first_function; /* the number that the plan's first function has in events */
    bool reports_start;      /* place PROBE_STARTED */
    /* Lists the switches, and keeps a group's stubs out of reach once its doors are closed. */
    bool has_switches;
    bool has_hooks; /* every function gets stubs, and a hook in each switch */
    struct block_numbers numbers;
    bool is_plain; /* probe no block and count nothing, whatever the plan allows */
};

/* Bytes to write over the module's code. */
struct edit {
    uint32_t address; /* from the start of the code */
    uint32_t move;    /* whose door it is */
    uint8_t size;
    uint8_t bytes[INSN_MOST_BYTES];
};

typedef VECTOR(struct edit) edit_list;

/* A function's probe at its entry or at an exit. A jump at its start switches it, so no thread ever
 * runs both it and the hook:
 *
 *      jmp 1f; HOOK; jmp end       only with hooks
 *   1: PROBE                       only if it is selected
 *   end: */
struct probe_switch {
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
    VECTOR(struct probe_switch) switches;
    VECTOR(uint32_t) groups_out_of_reach;
};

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
