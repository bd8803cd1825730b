/* Keeps plans in the cache folder, named by build id. A plan is used again only if this
 * very build of fluoro made it, for these very bytes, and it is whole. Any trouble only costs time.
 */
#pragma once

#include "base/buffer.h"
#include "plan/plan.h"

/* Gives what plan_make would. */
void plan_cache_get(const struct image *image, const struct plan_options *options,
                    struct plan *plan);

/* A cache file's bytes. `key` stands for all that the plan depends on. */
void plan_encode(const struct plan *plan, uint64_t key, buffer *out);
bool plan_decode(struct cursor file, uint64_t key, const struct image *image, struct plan *plan);
