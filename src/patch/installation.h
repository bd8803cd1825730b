/* A module in one process, while a transaction makes it match the table. */
#pragma once

#include "patch/agent.h"
#include "patch/table.h"

/* A sled that gets its door back, and where its head runs from then on. */
struct moved_head {
    uint64_t sled, head;
};

struct installation {
    struct module_patch *patch;
    uint64_t bias;
    struct error *error; /* after which it is passed over, and stays as it was */

    /* The part of the table that is one process's own. A fork takes it along. */
    uint8_t *wants;        /* by function: an enum function_state */
    struct range lent;     /* sleds that the program is about to patch; see sleds.h */
    struct range remapped; /* code that the program has just mapped anew */
    struct range claimed;  /* by the program, so that the stubs must be elsewhere */
    bool takes_sleds_back;
    bool reports_start; /* the program's entry point has a probe */
    bool is_withdrawn;  /* it is to have its own code back, for good */

    /* What is found there. */
    bool is_fresh;        /* it has just been mapped, so no thread runs it */
    bool has_lost_doors;  /* what was remapped holds the file's bytes */
    bool has_lost_sleds;  /* some are in a state that we don't know */
    struct stub_area old; /* that its doors lead to, if it has a `code_end` */
    size_t old_index;
    uint8_t *had; /* by function, in those */

    /* The transaction's own. The area is the old one, one from an earlier attach, or new. */
    struct stub_area area;
    size_t index;
    uint8_t *has; /* by function, in the area */
    bool is_new, is_mapped;
    bool is_compared; /* with its file, while the process ran */
    struct built_stubs *built;
    /* What is to be written, in this order; the first in the stubs. */
    edit_list toggles, doors, last_doors;
    edit_list expected;
    bool is_whole; /* the doors are all those of the stubs, and not listed above */
    bool *opening; /* by group */
    VECTOR(struct moved_head) moved_heads;
};

static inline uint64_t installation_code(const struct installation *installation)
{
    return installation->patch->image->code_span.start + installation->bias;
}

/* The file's bytes at an offset in the code. */
static inline struct cursor installation_original(const struct installation *installation,
                                                  uint32_t offset)
{
    const struct image *image = installation->patch->image;
    return image_at(image, image->code_span.start + offset);
}

/* Whether the doors are to lead to other stubs than they do. */
static inline bool installation_moves(const struct installation *installation)
{
    return !installation->old.code_end || installation->old.start != installation->area.start;
}
