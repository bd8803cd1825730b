/* The call tree: one node for each path of functions that occurred, all threads together. */
#pragma once

#include "analysis/walk.h"

/* Node 0 is the root. It is no function, and as a link it means "none". */
#define TREE_ROOT 0

struct tree_node {
    uint32_t function;
    uint32_t parent; /* always an earlier node */
    uint32_t first_child, next_sibling;
    uint32_t off_cpu; /* its place in the tree's list of such times */
    /* A frame of kernel samples, which `calls` then counts. Their time is taken from the self time
     * of the call that they hit, and scaled down where that has less. */
    bool is_kernel;
    bool is_inlined;  /* into its parent, whose self time in a profile has this one's */
    uint32_t samples; /* of work, that ended in it */
    uint64_t calls;   /* that were timed */
    uint64_t self_ns;
    uint64_t total_ns; /* at least `self_ns`, and at least that of each child */
};

struct tree_off_cpu {
    struct off_cpu self_ns, total_ns;
};

struct tree {
    VECTOR(struct tree_node) nodes;
    VECTOR(struct tree_off_cpu) off_cpu; /* the first is that of all nodes without any */
    uint64_t kernel_lost;
    bool is_estimated;       /* as a profile; then each total is exactly the sum of its parts */
    uint64_t *untimed_calls; /* by function: counted, and so on no known path */
};

static inline const struct tree_off_cpu *tree_off_cpu(const struct tree *tree,
                                                      const struct tree_node *node)
{
    return &tree->off_cpu.items[node->off_cpu];
}

/* Adds to the node's own time off the processor. Then it passes all that it has on to its parent,
 * so its children must have had their turn. */
void tree_add_off_cpu(struct tree *tree, struct tree_node *node, struct off_cpu ns);

struct tree_options {
    const uint32_t *same_as; /* NULL, or for each function the one that stands for it in the tree */
    uint64_t least_ns;       /* a call that is shorter as measured is self time of its caller */
    uint64_t most_depth;     /* so is one that is deeper, unless this is 0 */
};

/* Children are linked in the order of their first call. `options` may be NULL. */
must_check struct error *tree_build(struct trace *trace, const struct selection *selection,
                                    const struct tree_options *options, struct progress *progress,
                                    struct tree *tree);

/* Keeps the `most` nodes with the greatest totals, and links children by falling total. The others
 * under each parent become one last child, whose function is NO_FUNCTION, if together they take
 * `least_merged_ns`. */
void tree_keep_heaviest(struct tree *tree, size_t most, uint64_t least_merged_ns);

/* Links each node's children anew, in the order of the nodes. */
void tree_link(struct tree *tree);

/* The node after `node` when parents come before children, or TREE_ROOT after the last. Keeps
 * `depth` up to date; start with the root at depth 0. */
uint32_t tree_next(const struct tree *tree, uint32_t node, size_t *depth);

void tree_free(struct tree *tree);
