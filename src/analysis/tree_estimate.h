/* Gives each path of a tree its part of what analysis/innermost.h finds for whole functions, so
 * that the paths of a function add up to its row in a profile. */
#pragma once

#include "analysis/innermost.h"
#include "analysis/tree.h"
#include "base/keyed.h"

/* The samples that ended in one node, while another was the innermost timed call. */
struct tree_hit {
    uint32_t innermost, leaf;
    struct sampled_time time;
};

typedef KEYED(struct tree_hit) hit_list;

/* Replaces all times of the nodes but the kernel's. `measured` is by node. */
void tree_estimate(struct tree *tree, size_t function_count, const struct measured_time *measured,
                   const hit_list *hits, const struct evidence *evidence);
