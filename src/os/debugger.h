/* Lets debuggers unwind through the stubs, in a live process or a core dump. Where that can't be
 * arranged, nothing else changes. */
#pragma once

#include "os/tracee.h"

/* `areas` is the address of the agent's table of stub areas, and `record` that of its record
 * routine. */
void debugger_describe_agent(struct tracee *tracee, uint64_t areas, uint64_t record,
                             uint64_t record_committed);
void debugger_describe_stubs(struct tracee *tracee, uint64_t start, uint64_t size);
