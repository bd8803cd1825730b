/* The call tree: one node for each path of functions that occurred, all threads together. */
#pragma once

#include "analysis/walk.h"

/* Node 0 is the root. It is no function, and as a link it means "none". */
#define TREE_ROOT 0

struct tree_node {
    uint32_t function;
    uint32_t parent; /* always an earlier node */
    uint32_t first_child, next_sibling;
    uint64_t calls;
    uint64_t self_ns;
    uint64_t total_ns; /* at least `self_ns`, and at least that of each child */
};

struct tree {
    VECTOR(struct tree_node) nodes;
};

/* Children are linked in the order of their first call. `same_as` may be NULL; otherwise it gives
 * for each function the one that stands for it in the tree. */
must_check struct error *tree_build(struct trace *trace, const struct selection *selection,
                                    const uint32_t *same_as, struct progress *progress,
                                    struct tree *tree);

/* Keeps the `most` nodes with the greatest totals, and links children by falling total. The others
 * under each parent become one last child, whose function is NO_FUNCTION, if together they take
 * `least_merged_ns`. */
void tree_keep_heaviest(struct tree *tree, size_t most, uint64_t least_merged_ns);

/* The node after `node` when parents come before children, or TREE_ROOT after the last. Keeps
 * `depth` up to date; start with the root at depth 0. */
uint32_t tree_next(const struct tree *tree, uint32_t node, size_t *depth);

void tree_free(struct tree *tree);
