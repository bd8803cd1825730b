/* Decides which instructions of a module move into stubs, and which probes they get there. Pure:
 * bytes in, plan out. A plan holds no pointer and doesn't depend on where the module is loaded.
 * Its addresses are offsets from the start of the image's code. */
#pragma once

#include "base/progress.h"
#include "binary/image.h"

enum function_status {
    STATUS_FULL,
    STATUS_ENTRY_ONLY,
    STATUS_REFUSED,
};

enum reason {
    REASON_NONE,
    REASON_COUNT_INEXACT,
    REASON_NO_ROOM_AT_EXIT,
    REASON_UNREACHED_CODE,
    REASON_NO_ROOM_AT_ENTRY,
    REASON_LOOP_AT_ENTRY,
    REASON_UNDECODABLE,
    REASON_MID_FRAME,
    REASON_FOREIGN,
    REASON_RUNTIME,
    REASON_MAY_BE_DATA,
    REASON_UNVERIFIED,
    REASON_COUNT,
};

/* Why the blocks of a function can't be probed. */
enum block_refusal {
    REFUSAL_NONE,
    REFUSAL_NOT_TRACED,
    REFUSAL_HIDDEN_TARGETS,
    REFUSAL_FIXED,
    REFUSAL_SYSTEM,
    REFUSAL_NO_ROOM,
    REFUSAL_UNVERIFIED,
    REFUSAL_COUNT,
};

struct plan_function {
    uint32_t address, size;
    uint32_t name; /* for image_string */
    uint32_t group;
    uint8_t reason, block_refusal;
    uint8_t is_brief; /* each of its calls ends sooner than the clock can step */
    uint8_t is_pointed_at : 1;
    uint8_t loads_stack : 1; /* so its callees may run on another */
};

/* A part of a function that lies elsewhere. */
struct plan_fragment {
    uint32_t function, start, end;
};

/* In the order in which they run, before their instruction; the last two run after it. */
enum probe {
    PROBE_STARTED = 1 << 0, /* the program's entry point */
    PROBE_ENTER = 1 << 1,
    PROBE_ARGUMENT = 1 << 2,
    PROBE_EVENT = 1 << 3, /* at a sled of an event, typed or not */
    PROBE_LEAVE_STACK = 1 << 4,
    PROBE_SWAP = 1 << 5,
    PROBE_UNWIND = 1 << 6,
    PROBE_EXIT = 1 << 7,
    PROBE_EXIT_IF_OUTSIDE = 1 << 8, /* an indirect jump that may stay in the function */
    PROBE_SYSCALL = 1 << 9,
    PROBE_EXIT_IF_TAKEN = 1 << 10,
    PROBE_EXIT_IF_PASSED = 1 << 11, /* after an instruction that runs on into another function */
};
#define PROBES_OF_EXIT                                                                             \
    (PROBE_EXIT | PROBE_EXIT_IF_OUTSIDE | PROBE_EXIT_IF_TAKEN | PROBE_EXIT_IF_PASSED)
#define PROBES_OF_PAYLOAD (PROBE_ARGUMENT | PROBE_EVENT)
/* Those that are needed even where no function is traced. */
#define PROBES_OF_SYSTEM (PROBE_LEAVE_STACK | PROBE_SWAP | PROBE_UNWIND | PROBE_SYSCALL)
#define PROBES_OF_PROCESS (PROBES_OF_SYSTEM | PROBE_STARTED)

/* How execution gets from an instruction's old place to its stub. */
enum door {
    DOOR_NONE,    /* it never comes there: all that leads to it has moved or is retargeted */
    DOOR_NEAR,    /* a jump; `detail` is a prefix byte, or 0 */
    DOOR_SLED,    /* a jump in an XRay sled, which every way to the stub passes through */
    DOOR_SHORT,   /* a short jump to an island, which is a jump in bytes that nothing else runs */
    DOOR_OVERLAP, /* the same, with the next instruction's first byte as its offset */
    DOOR_CALL,    /* a call of `detail` bytes, which ends where a moved call did */
    DOOR_KEPT,    /* none fits: direct calls are retargeted, and others run the old bytes */
    /* These instructions don't move. */
    DOOR_RETARGET, /* a direct branch that now leads to a stub */
    /* A call or system call: its stub has only its probes, and then comes here. With a `detail`,
     * the call is retargeted as well. */
    DOOR_IN_PLACE,
    DOOR_COUNT,
};

#define NO_INDEX UINT32_MAX

struct move {
    uint32_t address;
    uint32_t function; /* or NO_INDEX */
    uint32_t group;    /* moves that depend on each other, and are applied all or none */
    uint32_t target;   /* the move that a direct branch leads to, or NO_INDEX */
    uint16_t probes;
    int16_t island; /* from `address` */
    uint8_t length, kind, relative_at;
    uint8_t door, detail;
    uint8_t loops; /* `target` is this function's own entry, so its entry probe is skipped */
    uint8_t ignores_flags : 1, exit_ignores_flags : 1; /* so that probe may change them */
    uint8_t leads_to_thunk : 1;                        /* a tail call of an import */
    uint8_t unused;
};

enum block_flag {
    BLOCK_IS_ARRIVED_AT = 1 << 0, /* other than by a direct edge of its own function */
    BLOCK_IS_CASE = 1 << 1,       /* a table or a pointer leads here */
    BLOCK_IGNORES_FLAGS = 1 << 2, /* nothing reads the arithmetic flags that it starts with */
    BLOCK_EDGES_ARRIVE = 1 << 3,  /* its door is a call, so those edges are arrivals as well */
};

/* Instructions that run in a row: only the first is jumped to, and only the last jumps or calls. */
struct plan_block {
    uint32_t function, address, size;
    /* Blocks of the same function, or NO_INDEX. After a call, `next` is where it returns to. */
    uint32_t next, target;
    uint16_t last_kind; /* an enum insn_kind */
    uint16_t flags;
};

/* Where tail calls may lead. A name stands as its hash. */
enum tie_kind {
    TIE_TO_FUNCTION, /* `function` jumps to that one */
    TIE_TO_NAME,     /* or to an import */
    TIE_TO_POINTER,
    TIE_EXPORT, /* `function` is what other modules get by that name */
    /* These have no `function`. */
    TIE_IMPORT,
    TIE_POINTED_IMPORT,
};

struct plan_tie {
    uint32_t function, kind;
    uint64_t to;
};

struct plan_totals {
    uint32_t groups;
    uint32_t missed_syscalls; /* that the agent must see, and that had no room for a probe */
    uint32_t failed_verifications;
    uint32_t takes_thread_register; /* the code overwrites what probes find their thread by */
    uint32_t has_narrow_events;     /* see sleds_have_narrow_events */
    uint32_t omits_exits;
    uint32_t sleds; /* that hold a door */
};

struct plan {
    VECTOR(struct plan_function) functions; /* by address */
    VECTOR(struct plan_fragment) fragments; /* by function */
    VECTOR(struct move) moves;              /* by address */
    VECTOR(struct plan_block) blocks;       /* by function, then address */
    VECTOR(struct plan_tie) ties;           /* by function */
    struct plan_totals totals;
};

struct plan_options {
    bool system_only;        /* list no function, and place only PROBES_OF_SYSTEM */
    const uint64_t *entries; /* addresses that the user says are functions */
    size_t entry_count;
    struct progress *progress;
    bool omits_exits; /* and payloads: for a module whose functions are all to be counted */
    /* By function, as an earlier plan with the same entries lists them: whether to move it whole,
     * with probes on the edges between its blocks. */
    const bool *wants_blocks;
    size_t wants_blocks_count;
    /* A program that hooks its own functions often reads their first bytes, or points into them.
     * With this, that doesn't keep them from being patched. */
    bool is_for_hooks;
    bool widens_entries; /* moves more of each function, so that its calls take fewer jumps */
};

/* A function that can't be patched is no error: its reason says why. */
void plan_make(const struct image *image, const struct plan_options *options, struct plan *plan);
void plan_free(struct plan *plan);

/* Finds the functions, their fragments and all their blocks, and plans no move. */
void plan_find_blocks(const struct image *image, const struct plan_options *options,
                      struct plan *plan);

/* The first of a function's blocks. */
const struct plan_block *plan_blocks_of(const struct plan *plan, uint32_t function, size_t *count);

/* The index of the function's block that starts at `address`, or NO_INDEX. */
uint32_t plan_block_at(const struct plan *plan, uint32_t function, uint32_t address);

/* The move of the instruction at `address`, or NULL. */
struct move *plan_move_at(const struct plan *plan, uint32_t address);

/* Whether a plan from elsewhere fits this image: its instructions, links, doors and indexes. */
bool plan_is_well_formed(const struct plan *plan, const struct image *image);

enum function_status reason_status(enum reason reason);
const char *reason_text(enum reason reason);
const char *refusal_text(enum block_refusal refusal);
const char *status_text(enum function_status status);

/* For a pass over the moves, each of which is in another line of the image than the last few. */
static inline void plan_prefetch_code(const struct plan *plan, const uint8_t *code, size_t move)
{
    const size_t ahead = 24;
    if (move + ahead < plan->moves.count)
        __builtin_prefetch(code + plan->moves.items[move + ahead].address);
}

/* Whether other stubs and retargeted branches must go through it too. */
static inline bool door_is_only_way(enum door door)
{
    return door == DOOR_SLED || door == DOOR_CALL;
}

static inline bool move_is_retargeted(const struct move *move)
{
    return move->door == DOOR_RETARGET || (move->door == DOOR_IN_PLACE && move->detail);
}

static inline bool move_has_stub(const struct move *move)
{
    return move->door != DOOR_RETARGET;
}
