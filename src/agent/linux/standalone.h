/* The agent in a process that the recorder has not launched. See services.h. */
#pragma once

/* For the assembly routines. */
#define STANDALONE_THREAD_AT 0
#define STANDALONE_SEQUENCE_AT 8
#define STANDALONE_SEQUENCES 32
#define STANDALONE_SEQUENCE_SIZE 32
#define STANDALONE_ABORT_SIGNATURE 0x53053053 /* the one that glibc registers */
#define THREAD_MINUS_EPOCH 0
#define THREAD_CHANNEL 8

#ifndef __ASSEMBLER__

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

standalone_join agent_join;

/* Gives the thread a channel and room, with signals blocked, and then records the event. */
void standalone_record_slowly(uint64_t value, uint32_t site, uint32_t rest);
void standalone_set_recording(bool is_recording);

#pragma GCC visibility pop

#endif
