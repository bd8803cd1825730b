/* Counts the paths through one function. A path has no loop in it: it runs from where the function
 * is entered, or from the head of a loop, to an exit or to the head of a loop. */
#pragma once

#include "trace/basic_blocks.h"

struct block_path {
    VECTOR(uint32_t) blocks;
    uint64_t count;
};

typedef VECTOR(struct block_path) path_list;
typedef VECTOR(struct block_count) edge_counts;

/* A link, at hand in its node. */
struct path_way {
    uint32_t block, to, link;
};

/* The blocks of a path so far, as a node in a tree of them. */
struct path_node {
    uint32_t block, parent;
    struct path_way recent[2];
};

struct path_link {
    uint32_t from, to; /* nodes */
    uint32_t block;
    uint64_t count;
};

#define PATH_START 0 /* the node before any block */

struct path_counter {
    const struct block_graph *graph;
    VECTOR(struct path_node) nodes;
    KEYED(struct path_link) links; /* by node and block */
    bool *heads;                   /* by block: a loop has come back to it */
};

struct path_counter path_counter_for(const struct block_graph *graph);
void path_counter_free(struct path_counter *counter);

/* Counts `blocks` as coming after `node`, and gives the node that they lead to. */
uint32_t path_counter_add(struct path_counter *counter, uint32_t node, const uint32_t *blocks,
                          size_t count);

/* Adds to the runs of each block, and appends edges, some more than once. */
void path_counter_sum(const struct path_counter *counter, uint64_t *runs, edge_counts *edges);
void path_counter_paths(const struct path_counter *counter, path_list *paths);

/* Without their order, the heaviest paths that the edges allow. `edges` are by `from`. */
void paths_infer(const struct block_graph *graph, const edge_counts *edges, size_t most,
                 path_list *paths);

void paths_free(path_list *paths);
