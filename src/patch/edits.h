/* Writes all the doors of a module's stubs over its code, many pages at a time. */
#pragma once

#include "plan/stubs.h"
#include "target/tracee.h"

/* Work that is shielded (see held.h) must start no thread. */
enum edit_threads {
    ON_THIS_THREAD,
    ON_MANY_THREADS,
};

/* Whether the pages that are to change still hold the file's bytes. */
must_check struct error *edits_check(struct tracee *tracee, const struct image *image,
                                     uint64_t bias, const struct stubs *stubs,
                                     enum edit_threads threads);

/* After a failure, the code is as it was. */
must_check struct error *edits_write(struct tracee *tracee, const struct image *image,
                                     uint64_t bias, const struct stubs *stubs,
                                     enum edit_threads threads);
