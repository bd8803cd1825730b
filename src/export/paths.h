/* What the formats share that spell out each path of calls. */
#pragma once

#include "analysis/tree.h"
#include "export/export.h"

/* The job's tree, unless its paths are too long to write. See tree_options for `same_as`. Free
 * `tree` also after an error. */
must_check struct error *paths_build(struct export_job *job, const uint32_t *same_as,
                                     struct tree *tree);

/* Counts one more as written. */
void paths_count(struct export_job *job, const struct tree *tree);
