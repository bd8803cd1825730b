/* Runs a sample's code in the test's own process, and stands in for the agent. */
#pragma once

#include <stdint.h>

/* What a sample may change: rax, rcx, rdx, rbx, rbp, rsi, rdi, r8 to r11, and the flags. */
#define MACHINE_REGISTERS 12
#define MACHINE_RAX 0
#define MACHINE_RDI 6
#define MACHINE_FLAGS 11

/* Calls `code` with the registers, and gives back what it leaves in them. */
void machine_call(uint64_t code, uint64_t registers[MACHINE_REGISTERS]);

/* What probes call. The first passes each event on; the second only counts. */
extern const char machine_record[], machine_syscall[];
extern uint64_t machine_syscalls;
/* Like the first, for a site that is only a function's number. */
extern const char machine_call_entry[];
/* And for a tail call, whose site is its target: the upper half becomes 0xff and the low three
 * bytes of the probe's own address. */
extern const char machine_jump[];

/* Keeps the site and the first three arguments of the last payload, and counts them. */
extern const char machine_payload[];
extern struct machine_payload {
    uint64_t site, arguments[3], count;
} machine_last_payload;

/* Passes the block log in the thread's channel on as an event, with its origin above the site. */
extern const char machine_block_log[];

struct machine_event {
    uint64_t site, stack_pointer;
};

/* Where the next event goes. */
extern struct machine_event *machine_next_event;
