/* The shape of a probe, which the agent must know to step a signalled thread out of one:
 *
 *   0   lea  rsp, [rsp - 128]
 *   5   push site
 *   10  call routine
 *   15  lea  rsp, [rsp + 136]
 *   23
 *
 * One that may count goes on with a near jump, and then holds its counter's offset. That of a
 * tail call through a pointer pushes the pointer, by an instruction of another length. */
#pragma once

#define RED_ZONE 128
#define PROBE_PUSH_AT 5
#define PROBE_CALL_AT 10
#define PROBE_RETURN_AT 15
#define PROBE_SIZE 23
#define PROBE_COUNTER_AT 28

/* The recorder's core had this memory last, and stores commit in order: without asking for a line
 * well ahead, every fourth event would wait for it. */
#define PREFETCH_DISTANCE 1024

/* From the stack pointer that an event holds up to the program's: four saved registers, the return
 * address, the site and the red zone. */
#define PROBE_DEPTH (6 * 8 + RED_ZONE)
