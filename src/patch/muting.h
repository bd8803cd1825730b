/* Takes the probes out of some functions of a running process, for good. */
#pragma once

#include "patch/install.h"
#include "patch/pages.h"

typedef VECTOR(const struct move *) move_list;

/* What it takes to mute in one module, at a cost that doesn't grow with the module. */
struct muting {
    const struct image *image;
    const struct plan *plan;
    uint32_t module, first_function;
    /* Chains through the moves, plus one: from each function and group, and then from each move. */
    uint32_t *first_of_function, *first_of_group, *next_of_function, *next_of_group;
    uint32_t *needs;   /* by group: its moves whose probes must stay */
    move_list probed;  /* whose probes are to be jumped over */
    move_list closing; /* with doors that nothing needs any more */
};

/* The module must have been installed with `keeps_groups_apart`. */
struct muting *muting_new(const struct installation *module);
/* Accepts NULL. */
void muting_free(struct muting *muting);

/* `was_traced` is false for one that is added a second time. */
void muting_add(struct muting *muting, uint32_t function, bool was_traced);
/* Forgets what was added. */
void muting_clear(struct muting *muting);

/* Gathers the changes to a process with these areas. It may be running. */
void muting_gather(const struct muting *muting, const area_list *areas, struct pages *pages);
/* Readies its threads, which are all held, for those changes. */
void muting_clear_islands(const struct muting *muting, const area_list *areas,
                          const tracee_list *threads);
