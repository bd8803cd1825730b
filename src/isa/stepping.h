/* What a stepper must know of the instructions ahead.
 *
 * A port without branch steps gives runs of one. In stubs, a call must be a probe's, with its site
 * on top of the stack. */
#pragma once

#include "isa/decode.h"

/* A longer run starts with single steps. */
#define RUN_MOST_INSNS 64
#define RUN_MOST_BYTES 320

struct step_place {
    uint64_t address;
    struct insn insn; /* its length is 0 if there is no instruction */
    uint8_t bytes[INSN_MOST_BYTES];
};

enum step_hazard {
    HAZARD_NONE,
    HAZARD_ENTERS_KERNEL,
    HAZARD_SAVES_FLAGS, /* on top of the stack, with the trap flag */
    HAZARD_LOADS_FLAGS, /* from there */
    HAZARD_REPEATS,     /* and traps after each time */
};

/* The instructions up to a transfer that is always taken, if a branch step may run them: none has a
 * hazard, and where the step ends tells which branch ended it. Otherwise the first alone. */
struct straight_run {
    struct step_place places[RUN_MOST_INSNS];
    size_t count;
    enum step_hazard hazard; /* of the first */
};

void straight_run_find(const uint8_t *bytes, size_t size, uint64_t address, bool beyond_first,
                       struct straight_run *run);

/* How many of them a branch step has run, if it ends at `pc`. */
size_t straight_run_done(const struct straight_run *run, uint64_t pc);
/* The same if a signal came first. */
size_t straight_run_before(const struct straight_run *run, uint64_t pc);

bool step_may_lead_to(const struct step_place *place, uint64_t pc);
