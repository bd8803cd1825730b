/* DWARF call-frame information for our own code, as entries of a .debug_frame section.
 *
 * A port that leaves it out loses only the backtraces of debuggers through stubs. */
#pragma once

#include "base/buffer.h"

/* The rule for all stubs: a stub's caller is the instruction that it stands for. `areas` is the
 * address of the agent's table of them. It must be the section's first entry. */
void unwind_rules_for_stubs(buffer *section, uint64_t areas);

/* Applies that rule to one area. */
void unwind_rules_add_stubs(buffer *section, uint64_t start, uint64_t size);

/* For the agent's restartable routines, which lie together. */
void unwind_rules_add_routines(buffer *section, uint64_t start, uint64_t end);
