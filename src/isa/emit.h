/* Writes stubs and the jumps that lead to them. Stubs keep every register, the flags and the red
 * zone. The address that code is written at is apart from the one that it will run at. */
#pragma once

#include "base/buffer.h"
#include "binary/image.h"
#include "isa/decode.h"

#define NEAR_JUMP_SIZE 5
#define SHORT_JUMP_SIZE 2
#define SHORT_JUMP_BACK 128 /* its reach, from its end */
#define SHORT_JUMP_FORWARD 127
#define NEAR_JUMP_REACH 0x7fff0000 /* a little under 2 GiB, so that either end may be measured */

/* The first bytes of the two jumps. A 1-byte jump borrows its offset from the byte after it. */
#define NEAR_JUMP_OPCODE 0xe9
#define SHORT_JUMP_OPCODE 0xeb

/* Bytes that can stand before a near jump without changing it. */
extern const uint8_t harmless_prefixes[];
extern const size_t harmless_prefix_count;

struct code {
    buffer bytes;
    uint64_t address;  /* of the first byte */
    bool out_of_reach; /* an offset did not fit in its field */
};

static inline uint64_t code_here(const struct code *code)
{
    return code->address + code->bytes.count;
}

/* Functions that return a size_t give the offset just after a jump or branch. Its target can be set
 * later through that. */
void emit_set_target(struct code *code, size_t after, uint64_t target);

size_t emit_jump(struct code *code, uint64_t target);
void emit_short_jump(struct code *code, uint64_t target);
/* A call of exactly `size` bytes, and what its target does to forget the return address. */
void emit_padded_call(struct code *code, size_t size, uint64_t target);
void emit_drop_return_address(struct code *code);
/* A jump to any address, which changes no register. */
void emit_far_jump(struct code *code, uint64_t target);

/* Calls one of the agent's routines with `site`. */
void emit_probe(struct code *code, uint64_t routine, uint32_t site);

/* Lets the agent see the system call that comes next. If the agent makes the call itself, it goes
 * on at the returned offset's target. */
size_t emit_syscall_probe(struct code *code, uint64_t routine);

/* An instruction, and the address that it had in the program. */
struct original {
    const uint8_t *bytes;
    uint64_t address;
    uint8_t length, relative_at;
};

/* Any instruction but a direct branch or a call. */
void emit_moved(struct code *code, const struct original *insn);
/* Goes to `target` when the conditional branch would be taken. */
size_t emit_moved_branch(struct code *code, const struct original *insn, uint64_t target);
/* How much of that is the branch itself. Short jumps follow one that has no long form. */
size_t moved_branch_size(const struct original *insn);
/* Calls with the original return address. */
size_t emit_moved_call(struct code *code, const struct original *insn, uint64_t target);
void emit_moved_indirect_call(struct code *code, const struct original *insn);

/* These work on memory of the thread's own; see agent/blocks.h and agent/counters.h. Those that
 * return a branch change the flags. */

/* Adds an outcome to the thread's block log. */
void emit_outcome(struct code *code, bool outcome);
/* Straight after that. */
size_t emit_branch_if_full(struct code *code);
/* Adds one to a counter that is on, and else branches. */
size_t emit_count(struct code *code, uint32_t offset);
/* Ends a probe that may count, with a jump to `next` or else to its own end. */
void emit_counter_offset(struct code *code, uint32_t offset, const uint64_t *next);
size_t emit_branch_if_watched(struct code *code);
void emit_watch_every_exit(struct code *code);
void emit_locate_entry(struct code *code, uint32_t function);
void emit_locate_return(struct code *code);
void emit_set_origin(struct code *code, uint32_t origin);

/* A probe whose site is where the indirect jump is about to go. */
void emit_target_probe(struct code *code, uint64_t routine, const struct original *jump);

/* The jump through a slot by which an import's thunk goes on. False if there is none at `address`.
 */
bool thunk_find_jump(const struct image *image, uint64_t address, struct original *jump);

/* Calls the routine unless the indirect jump leads into one of the ranges. With no `site`, that is
 * its target. */
void emit_probe_if_outside(struct code *code, const struct original *jump,
                           const struct range *ranges, size_t count, uint64_t routine,
                           const uint32_t *site);
