/* A process that we have attached to has work to do, and waits for no planner or download for more
 * than a moment. A module that takes longer is planned aside, and patched while it runs. */
#pragma once

#include "source/modules/modules.h"

/* Zeroed at first. */
struct late_modules {
    VECTOR(struct late_module *) waiting;
    uint64_t asked_ns;  /* for the last module */
    uint64_t waited_ns; /* since the last quiet moment */
};

/* As modules_get, but gives NULL for one that will come late. */
must_check struct error *late_modules_get(struct late_modules *late, struct modules *modules,
                                          int tid, int fd, bool is_program, struct module **module);

/* One that is ready to be patched now, or NULL. `since_ns` is when it first ran untraced. */
struct module *late_modules_next(struct late_modules *late, struct modules *modules,
                                 uint64_t *since_ns);
void late_modules_put_back(struct late_modules *late, struct module *module, uint64_t since_ns);

/* Notes those that the recording has ended without. */
void late_modules_give_up(struct late_modules *late, struct notes *notes);
/* Waits for their planning. */
void late_modules_free(struct late_modules *late);

/* Why calls of a late module are missing. */
struct error *late_module_cause(void);
