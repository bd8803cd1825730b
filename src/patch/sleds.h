/* Goes on tracing a program that patches its own sleds with LLVM's runtime.
 *
 * That runtime makes a range of sleds writable, rewrites them, and protects them again. For that
 * time the program is lent those sleds, and every other patch stays. Afterwards each stub takes
 * over its sled's new head, and the door goes back in. */
#pragma once

#include "patch/installation.h"

/* Whether this range of the process is one that LLVM's runtime would name, and can be lent. */
bool sleds_can_be_lent(const struct installation *installation, struct range range);

/* These list the edits for a move with a DOOR_SLED, if it needs any. The first leaves the sled as
 * the program last set it. */
void sled_hand_over(struct installation *installation, int tid, const struct move *move);
void sled_take_back(struct installation *installation, int tid, const struct move *move);
