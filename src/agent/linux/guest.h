/* The agent in a process that the recorder has not launched. See services.h. */
#pragma once

/* For the assembly routines. */
#define GUEST_THREAD_AT 0
#define GUEST_SEQUENCE_AT 8
#define GUEST_SEQUENCES 32
#define GUEST_SEQUENCE_SIZE 32
#define GUEST_ABORT_SIGNATURE 0x53053053 /* the one that glibc registers */
#define THREAD_MINUS_EPOCH 0
#define THREAD_SLOT 8

#ifndef __ASSEMBLER__

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

guest_join agent_join;

/* Gives the thread a slot and room, with signals blocked, and then records the event. */
void guest_record_slowly(uint64_t value, uint32_t site, uint32_t rest);
void guest_set_recording(bool is_recording);

#pragma GCC visibility pop

#endif
