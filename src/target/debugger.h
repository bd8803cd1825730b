/* Lets debuggers unwind through the stubs, in a live process or a core dump. Where that can't be
 * arranged, nothing else changes.
 *
 * A port may do nothing in both. */
#pragma once

#include "target/tracee.h"

void debugger_describe_agent(struct tracee *tracee, uint64_t agent);
void debugger_describe_stubs(struct tracee *tracee, uint64_t start, uint64_t size);
