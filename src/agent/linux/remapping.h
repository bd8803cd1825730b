/* A program may map new memory over its code, as to move that to huge pages. It fills the memory
 * from the old code, which has our probes, or from the file, which has none. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

#define ADVICE_DONTNEED_LOCKED 24 /* since Linux 5.18 */

/* Whether it ever has, or has begun to. */
bool has_remapped_code(void);

/* Whether any module with probes has code there. */
bool touches_code(uint64_t start, uint64_t size);
/* Whether all those pages hold the code of one, as we left it. */
bool is_only_code(uint64_t start, uint64_t size);

/* The program has unmapped the range, or has mapped memory there that it has yet to fill. */
void note_vacant(uint64_t start, uint64_t size);
/* That memory is both writable and executable. */
void note_runnable_vacancy(void);
bool is_vacant(uint64_t start, uint64_t size);
/* Gives that range, which is no longer taken for vacant. */
void take_vacant(uint64_t *start, uint64_t *size);

/* The range has new memory, or has been made executable while it was vacant. */
void after_remapping(uint64_t start, uint64_t size);

#pragma GCC visibility pop
