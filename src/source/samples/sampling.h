/* The timer's samples on their way into the trace. For the thread that has the writer. */
#pragma once

#include "source/samples/samples.h"
#include "source/samples/unwinding.h"
#include "source/timebase.h"

/* Brings the space of process `pid` up to `tick`. Accepts NULL. */
void sampling_catch_up(struct sampling *sampling, struct sampled_space *space, int pid,
                       const struct timebase *timebase, uint64_t tick);

/* As unwind_copy, for a record of KERNEL_STACK. Valid until the next call. */
const found_frame_list *sampling_unwind(struct sampling *sampling, struct sampled_space *space,
                                        struct sink sink, int tid,
                                        const struct waiting_record *record);

/* Writes a sample of the timer, whose `ns` is its period. `owed_ns` is the thread's: what earlier
 * samples have cost it, as far as the trace doesn't say so yet. */
void sampling_write(struct sampling *sampling, struct sink sink, struct sample sample,
                    uint64_t *owed_ns);
