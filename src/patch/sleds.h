/* Goes on tracing a program that patches its own sleds with LLVM's runtime.
 *
 * That runtime makes a range of sleds writable, rewrites them, and protects them again. For that
 * time the program is lent those sleds, and every other patch stays. Afterwards each stub takes
 * over its sled's new head, and the door goes back in. */
#pragma once

#include "patch/install.h"

/* A module's stubs in a process, of which `tracee` is a thread. */
struct sled_site {
    struct tracee *tracee;
    const struct image *image;
    const struct plan *plan;
    const struct stub_area *area;
};

/* Whether this range of the process is one that LLVM's runtime would name, and can be lent. */
bool sleds_can_be_lent(const struct sled_site *site, struct range range);

/* `is_exact` becomes false where calls may go unseen: another thread could run meanwhile, or a
 * sled was left in a state that we don't know. */
must_check struct error *sleds_lend(const struct sled_site *site, struct range range,
                                    bool *is_exact);
/* All of them, unless another thread has been lent some since this one asked. */
must_check struct error *sleds_take_back(const struct sled_site *site, bool *is_exact);

/* As uninstall_stubs, but the sleds stay as the program last set them. */
must_check struct error *uninstall_keeping_sleds(const struct sled_site *site);
