/* What the planner needs to know of an instruction. A port to another architecture supplies this
 * header, emit.h, describe.h, clock.h, and the agent's routines. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

#define INSN_MOST_BYTES 15

/* At most 16 kinds: the planner keeps a kind and a length in one byte. */
enum insn_kind {
    INSN_PLAIN,
    INSN_NOP,
    INSN_BREAKPOINT, /* a trap that goes on; also used as padding */
    INSN_STOP,       /* a trap that never goes on */
    INSN_RETURN,
    INSN_JUMP,
    INSN_BRANCH, /* a conditional jump */
    INSN_JUMP_INDIRECT,
    INSN_CALL,
    INSN_CALL_INDIRECT,
    INSN_SYSCALL,
    INSN_LANDING,               /* marks a target of indirect branches, and must stay where it is */
    INSN_FIXED,                 /* cannot be moved */
    INSN_FIXED_BRANCH,          /* cannot be moved, and may go to `target` */
    INSN_LOADS_STACK,           /* replaces the stack pointer, other than from the frame pointer */
    INSN_TAKES_THREAD_REGISTER, /* writes the register by which probes find their thread */
};

struct insn {
    uint8_t length;
    uint8_t kind;
    uint8_t relative_at;  /* where a 32-bit offset from the instruction's end is, in a non-branch */
    bool accesses_target; /* it reads or writes there, and doesn't only take the address */
    uint64_t target;      /* of a direct branch, or of the offset */
    uint64_t constants[2]; /* numbers in it that are wide enough to be addresses, or 0 */
};

bool insn_decode(const uint8_t *bytes, size_t available, uint64_t address, struct insn *insn);

/* Remembers the forms of the instructions that it has decoded, which makes most of the later ones
 * ten times as quick. Zeroed memory is ready for use, by one thread at a time. */
struct insn_memo {
    VECTOR(uint32_t) nodes;
};

/* Gives what insn_decode would. */
bool insn_recall(struct insn_memo *memo, const uint8_t *bytes, size_t available, uint64_t address,
                 struct insn *insn);

static inline void insn_memo_free(struct insn_memo *memo)
{
    vector_free(&memo->nodes);
}

/* The target of a direct jump, branch or call, without decoding it again. */
uint64_t insn_target(const uint8_t *bytes, size_t length, uint64_t address);

/* Whether a direct jump, branch or call can be pointed at a stub by changing its last 4 bytes. */
bool insn_reaches_far(const uint8_t *bytes, size_t length);

static inline bool insn_falls_through(enum insn_kind kind)
{
    return kind != INSN_STOP && kind != INSN_RETURN && kind != INSN_JUMP &&
           kind != INSN_JUMP_INDIRECT;
}

static inline bool insn_has_target(enum insn_kind kind)
{
    return kind == INSN_JUMP || kind == INSN_BRANCH || kind == INSN_CALL ||
           kind == INSN_FIXED_BRANCH;
}

static inline bool insn_is_call(enum insn_kind kind)
{
    return kind == INSN_CALL || kind == INSN_CALL_INDIRECT;
}

/* Idioms. `run` holds instructions that always execute in a row, the last one first. */

struct insn_bytes {
    const uint8_t *bytes;
    size_t length;
};

enum jump_style {
    JUMP_TO_POINTER, /* to an address that was stored or passed whole */
    JUMP_BY_TABLE,   /* to a base plus an entry of a table of 32-bit offsets */
    JUMP_BY_SUM,     /* to an address computed in another way */
};

enum jump_style idiom_jump_style(const struct insn_bytes *run, size_t count);

/* The number of the system call that the run ends with, or -1 if the run doesn't settle it. */
int64_t idiom_syscall_number(const struct insn_bytes *run, size_t count);

/* These go by the look of the last bytes of `code`. */
bool idiom_ends_in_syscall(struct insn_bytes code);
/* The target of a direct call that returns to `end`, or 0. */
uint64_t idiom_last_callee(struct insn_bytes code, uint64_t end);

enum flag_use {
    FLAGS_PASSED_ON, /* some of the arithmetic flags outlive the instruction, which reads none */
    FLAGS_READ,
    FLAGS_REPLACED,
};

enum flag_use idiom_flag_use(struct insn_bytes insn);

/* Sets of the arithmetic flags, as a compiler sees them: one that may be written is. */
struct flag_effect {
    uint16_t read, written;
};

struct flag_effect idiom_flag_effect(struct insn_bytes insn);
extern const uint16_t all_arithmetic_flags;

/* Whether it runs again and again, so that an interrupt may come in its middle. */
bool idiom_repeats(struct insn_bytes insn);

/* Whether it takes a few cycles at most, unless it misses the cache. */
bool idiom_is_quick(struct insn_bytes insn);

/* How an instruction passes addresses on. Registers are bits of a set. */
struct data_flow {
    uint32_t sources, results; /* an address in one of the first gives one in all of the second */
    uint32_t replaced;
    uint32_t reads_through; /* it reads memory by the address in one of these */
    uint32_t called;
    uint32_t compared;   /* with each other or a constant, or subtracted */
    uint32_t tag_tested; /* it looks whether the address is odd, and so may be none */
    uint32_t stepped;    /* it adds to them, or indexes from them */
    bool subtracts, reads_memory;
    bool reads_bytes;      /* in a unit other than a pointer's */
    bool reads_many;       /* as a vector or a string */
    uint64_t displacement; /* of the memory that it reads */
    /* A word on the stack or at a fixed address, which is a source or a result. Or 0. */
    uint64_t loaded, stored;
};

struct data_flow idiom_data_flow(struct insn_bytes insn, uint64_t address);

#define ARGUMENT_REGISTERS 6

/* The register of a function's argument, and those that a call may change. */
uint32_t argument_register(unsigned index);
uint32_t scratch_registers(void);

enum stack_use {
    STACK_UNUSED,
    STACK_COPIED,   /* the stack pointer goes to a register other than the frame pointer */
    STACK_STORED,   /* or to memory */
    STACK_ALIGNED,  /* it is rounded down, so a later load only undoes that */
    STACK_RESTORED, /* from the frame pointer */
};

enum stack_use idiom_stack_use(struct insn_bytes insn);
