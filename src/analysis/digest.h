/* Chooses the few lines that tell most about an anatomy. */
#pragma once

#include "analysis/anatomy.h"

enum digest_kind {
    DIGEST_NODE,
    DIGEST_OTHERS, /* the smaller children of the line above, together */
    DIGEST_LEVELS, /* `count` levels that only pass the time on to the line below */
};

struct digest_line {
    enum digest_kind kind;
    uint32_t depth;
    uint64_t count;           /* of functions or levels */
    struct anatomy_node node; /* only the sums, for DIGEST_OTHERS */
};

typedef VECTOR(struct digest_line) digest;

/* Parents come before their children, and the slower children first. `most_lines` is at least 1. */
digest digest_anatomy(const struct anatomy *anatomy, size_t most_lines);
