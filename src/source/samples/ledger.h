/* Tells which looks at a thread saw it run, and shares its CPU time among those. Pure.
 *
 * The system tells a thread's CPU time late: when it leaves the processor, and at each tick. But so
 * any rise is one unbroken run that has just ended. The looks within that run saw the thread at
 * work, and those before it saw it wait. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

struct look {
    uint64_t ns, cycles; /* when */
    uint64_t where;      /* the thread's word */
    uint64_t span_ns; /* since the look before; once it is settled, the time that it stands for */
    bool is_waiting;  /* once it is settled */
};

typedef VECTOR(struct look) look_list;

/* Starts zeroed. */
struct ledger {
    look_list open, settled; /* in the order of time */
    uint64_t carried_ns;     /* of runs that no look has met; the next that does stands for them */
};

/* The thread has run for `cpu_ns`, up to some moment since the last look but one. `is_runnable`
 * tells of the last look. */
void ledger_settle_run(struct ledger *ledger, uint64_t cpu_ns, bool is_runnable);

/* It has not run at any of the open looks. */
void ledger_settle_wait(struct ledger *ledger);

/* It has ended, and its last CPU time can't be read. Returns an estimate of that. */
uint64_t ledger_settle_end(struct ledger *ledger, bool was_runnable);

void ledger_free(struct ledger *ledger);
