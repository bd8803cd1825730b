/* The agent as the recorder sees it: a block of position-independent code followed by zeroed data,
 * and the tables beside each module's stubs that the agent reads. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A routine's code that reads the clock, and copies of it for each kind of clock. */
#define CLOCK_SPOT_SIZE 15

struct clock_spot {
    uint32_t restart; /* where a thread that is inside it can start again */
    uint32_t at, exact, coarse;
};

/* The routines that a signal steps a thread out of. Each pushes four registers, and pops them from
 * `committed` on. */
enum {
    ROUTINE_RECORD,  /* writes an event */
    ROUTINE_UNTIMED, /* the same, with no clock */
    ROUTINE_BLOCK_LOG,
    ROUTINE_COUNT,        /* see counters.h; its site is the counter */
    ROUTINE_CALL,         /* counts a call or times it; its site is the function's number */
    ROUTINE_LEAVE,        /* reports an exit, if it is watched */
    ROUTINE_JUMP,         /* reports a tail call; its site is the target */
    ROUTINE_WATCHED_JUMP, /* the same, if it is watched */
    ROUTINE_TELL,         /* no probe calls it, but those that count go on in it */
    RESTARTABLE_COUNT,
};

struct restartable {
    uint32_t start, committed;
};

/* The agent's first bytes. Each field is an offset from its start. */
struct agent_header {
    struct restartable restartables[RESTARTABLE_COUNT];
    uint32_t restartables_end;
    uint32_t syscall;               /* the routine that system-call probes jump to */
    uint32_t started;               /* the routine that the entry point's probe calls */
    uint32_t stack_change;          /* the routine that probes of stack changes call */
    uint32_t payload;               /* the routine that records arguments; see agent_on_payload */
    uint32_t hook, standalone_hook; /* record, and tell the library's listener */
    uint32_t ignore;                /* a routine for probes that does nothing */
    uint32_t ignore_syscall;        /* the same for system-call probes */
    uint32_t join;                  /* a standalone_join */
    uint32_t thunks, handlers;      /* see handlers.h; the second is their table */
    struct clock_spot clock_spots[4];
    uint32_t settings; /* struct agent_settings, at the start of the data */
    uint32_t end;
};

#define AGENT_MOST_AREAS 4096

enum area_shape {
    AREA_REPORTS_START = 1 << 0,
    AREA_HAS_TOGGLES = 1 << 1,
    AREA_HAS_HOOKS = 1 << 2,
};

/* A module's stubs. In use while `code_end` is not 0. */
struct stub_area {
    uint64_t code_start;
    _Atomic uint64_t code_end;
    uint64_t start;
    uint32_t points; /* offset of the table of points, which is also the end of the stubs */
    uint32_t point_count;
    uint32_t size;   /* of the mapping */
    uint32_t module; /* the recorder's number for it */
    /* The code is its own again, though threads may still be in the stubs. */
    _Atomic uint32_t is_restored;
    uint32_t is_superseded; /* the same, and the code may lead to other stubs */
    uint32_t shape;         /* of enum area_shape */
    uint32_t first_function;
    uint32_t functions;    /* with hooks: offset of a table of their offsets from `code_start` */
    uint32_t states;       /* with toggles: offset of a byte for each function; see patch/table.h */
    uint64_t fingerprint;  /* of the stubs, or 0 */
    uint32_t is_from_file; /* the code is one private mapping of it, as the loader left it */
    uint32_t has_lent_sleds; /* ever; see patch/sleds.h */
    _Atomic uint32_t loans;  /* of sleds, by threads that have yet to protect them again */
};

/* A place in the stubs where the registers are as the program would have them at `original`.
 * Points are sorted by both fields. */
struct point {
    uint32_t stub : 31;     /* offset in the area */
    uint32_t is_probe : 1;  /* a probe starts here */
    uint32_t original : 31; /* offset from `code_start` */
    uint32_t is_aside : 1;  /* such points come last, in no order of `original` */
};

/* The kernel keeps far more than this free for the first thread's stack. */
#define FIRST_STACK_BYTES (1 << 20)

/* The part that the recorder writes as a whole, at the start. */
struct agent_options {
    uint64_t shared;      /* address of the struct shared */
    uint64_t shared_size; /* with the counters that follow it */
    uint64_t cookie;      /* tells the recorder that a tid really is of this program */
    /* Where the first thread's stack started, or 0. Cleared if the program changes a mapping there.
     */
    uint64_t first_stack;
    bool has_loader; /* whose stubs are the first area */
    bool is_standalone;
    bool has_coarse_clock;
    bool lacks_counter; /* some thread may not read the cycle counter, so none does */
    bool is_left; /* by its recorder: the code and the signal handlers are the program's again */
};

struct agent_settings {
    /* Cleared for good when the process must not be recorded any more: from then on the agent
     * doesn't touch the thread register. In a standalone program, it is the recording's generation.
     * First, for the assembly. */
    _Atomic uint32_t is_recording;
    struct agent_options options; /* `shared` is at SETTINGS_SHARED */
    _Atomic uint32_t area_count;
    struct stub_area areas[AGENT_MOST_AREAS];
};

/* The agent's bytes, built apart and embedded. */
extern const uint8_t agent_bytes[], agent_bytes_end[];
