/* What a trace holds, whichever source it came from. docs/format.md gives the bytes.
 *
 * Modules, functions and threads are each numbered from 0 without gaps, and described before an
 * event uses them. A later description with the same number replaces the earlier one. Times are
 * counted in ticks of the recording's clock, from its start. A missing string is "". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where it was recorded. */
struct trace_machine {
    const char *processor; /* such as "x86_64" */
    const char *system;    /* such as "Linux 6.1.0" */
    const char *host;
};

struct trace_start {
    const char *const *command;
    size_t command_words;
    uint64_t unix_ns;  /* wall-clock time of tick 0 */
    const char *clock; /* its name, such as "exact" */
    struct trace_machine machine;
};

/* Written all through the run. The last one gives the best length of a tick and probe costs. */
struct trace_clock {
    uint64_t ticks;        /* a moment, */
    uint64_t monotonic_ns; /* and CLOCK_MONOTONIC at it */
    uint64_t tick_fs;      /* femtoseconds in a tick */
    uint64_t inner_ps;     /* what a call's probes add to its own self time, in picoseconds */
    uint64_t outer_ps;     /* what they add to its caller's */
};

struct trace_module {
    uint32_t id;
    const char *path;
    const char *build_id; /* hexadecimal */
    uint32_t functions;   /* found */
    uint32_t traced;      /* with exact entries and exits */
    uint32_t entry_only;
    uint32_t refused; /* the rest of `functions` were not asked for */
};

enum trace_function_flag {
    FUNCTION_ENTRY_ONLY = 1,    /* some of its ends can only be inferred */
    FUNCTION_COUNT_INEXACT = 2, /* calls through a pointer may be missed */
    FUNCTION_SYSTEM_CALL = 4,   /* a leaf that the kernel timed, so it has no probes */
    FUNCTION_KERNEL = 8,        /* it is only seen in samples */
    FUNCTION_IMPORT = 16,       /* a guest's call to its host */
    FUNCTION_MUTED = 32,        /* its probes were taken out, so later calls are missing */
    FUNCTION_BRIEF = 64,        /* too short to measure: one read of the clock serves both ends */
    FUNCTION_UNCOUNTED = 128,   /* it has no probes, and only samples see it */
    FUNCTION_INLINED = 256,     /* nor code of its own: its time is also its host's self time */
};

/* What a function's probes do. Each is timed until a change says otherwise. */
enum trace_probe_kind {
    KIND_TIMED,   /* each call is two events */
    KIND_COUNTED, /* calls are counted; some may be timed instead, with no change of kind */
    KIND_OFF,     /* calls are missing */
};

struct kind_change {
    uint32_t function, kind;
    uint64_t tick;
};

/* Only functions that ran are described. */
struct trace_function { /* NOLINT(clang-analyzer-optin.performance.Padding): in the file's order */
    uint32_t id, module;
    uint64_t address, size; /* as in the module's file */
    uint32_t flags;
    const char *name; /* demangled; "" is shown as MODULE+0xADDRESS */
    const char *file;
    uint32_t line;
};

/* A thread that replaces its program with exec goes on as a new thread with the same tid. */
struct trace_thread {
    uint32_t id;
    uint32_t pid, tid;
    const char *name;
    uint32_t signal; /* the signal that is known to have killed its process, or 0 */
};

/* Something that readers should know. */
struct trace_note {
    const char *text; /* one line, which says all */
    /* If it tells of code whose calls are missing: which, why, and the way out. */
    const char *untraced, *cause, *remedy;
};

/* Something more about the trace or one function. Unlike descriptions, these add up. */
enum attachment_type {
    ATTACHMENT_CALLS = 1,    /* `number` calls were counted, at no known time or thread */
    ATTACHMENT_CODE,         /* `bytes` are its machine code from address `number` on */
    ATTACHMENT_SWITCHES,     /* of no function: the scheduler's switches were recorded */
    ATTACHMENT_HINT,         /* `bytes` are a text on what a function without a name may be */
    ATTACHMENT_PROFILE = 15, /* of no function: `bytes` sum up the trace's `number` calls */
    ATTACHMENT_BLOCKS = 16,  /* this and the next fifteen are about basic blocks */
};

struct trace_attachment {
    uint32_t type, function;
    uint64_t number;
    const uint8_t *bytes;
    size_t size;
};

struct trace_end {
    uint64_t ticks;
    bool complete;       /* false if the program was still running */
    int32_t exit_status; /* as a shell gives it */
};

/* An event is a symbol, and the ticks since the event before it in its run. Events are balanced:
 * every end closes the innermost open frame of the run's stack. */
enum event_symbol {
    EVENT_RETURN,     /* ends a frame: it returned, or a tail call takes its place */
    EVENT_UNWOUND,    /* ends a frame: skipped by an exception, longjmp, thread exit or exec */
    EVENT_INFERRED,   /* ends a frame: its exit was not seen, but a later event proves it over */
    EVENT_CUT,        /* ends a frame: still open when its process or the recording ended */
    EVENT_ENTER_WIDE, /* a call; operand: the function */
    EVENT_INHERIT,    /* opens a frame that is no call, as after fork; operand: the function */
    EVENT_PAUSE,      /* the ticks before this event were spent waiting for the tracer */
    EVENT_LOST,       /* operand: the number of events that were dropped here */
    EVENT_PAYLOAD,    /* operands: see payload.h; skip unknown types */
    EVENT_AT_ONCE,    /* a return with the delta 0, which isn't stored. Readers get EVENT_RETURN. */
    EVENT_ENTER = 16, /* and above: a call of function `symbol - EVENT_ENTER` */
};

/* A delta of this value stands for the next of the block's long deltas. */
#define DELTA_LONG 255

/* Consecutive events of one thread on one stack; there may be none.
 *
 * Frames belong to a stack, since a coroutine may move between threads. Stacks are numbered from 0,
 * and a number is used again once its stack is empty and no thread is on it. A thread is on the
 * stack of its latest run: a run that names another stack is a switch, at `start`, and the stack
 * that was left is suspended until a run names it again. Runs of one thread, and runs of one stack,
 * are in the order of time; others are not. */
struct event_run {
    uint32_t thread, stack;
    uint32_t depth; /* open frames of the stack before the run, so that a block decodes alone */
    uint32_t events;
    uint64_t start; /* the first delta counts from here */
};

/* Large enough for zstd to find the program's loops, small enough to stay in the L2 cache. */
#define BLOCK_MOST_EVENTS (1U << 18)
#define BLOCK_MOST_RUNS (1U << 16)

/* The events of many runs, one after another, as columns. */
struct event_block {
    const struct event_run *runs;
    size_t run_count;
    const uint16_t *symbols;
    const uint8_t *deltas;
    size_t event_count;
    const uint8_t *long_deltas; /* varints */
    size_t long_deltas_size;
    const uint8_t *operands; /* varints, and the bytes of payloads */
    size_t operands_size;
    uint64_t calls, lost_events;
    uint64_t first_tick, last_tick; /* bounds of the times in the block */
};
