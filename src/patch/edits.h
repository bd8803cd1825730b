/* Writes many small edits into a process, whole pages at a time. The edits that lie in one page
 * take effect together, even if we are killed. */
#pragma once

#include "plan/stubs.h"
#include "target/tracee.h"

/* Lists are in order of address, or as nearly as the edits of stubs are. */
void edits_add(edit_list *edits, uint32_t offset, const void *bytes, size_t size);

/* Where the offsets of a list start. */
struct edited_memory {
    struct tracee *tracee;
    uint64_t start;
    const struct image *image; /* if the memory is its code, and was never patched; or NULL */
};

/* Whether the memory holds these bytes already; or, with an image, the file's in all their pages.
 */
must_check struct error *edits_check(struct edited_memory memory, const edit_list *edits);
must_check struct error *edits_write(struct edited_memory memory, const edit_list *edits);
/* Brings back the image's bytes, after a write has failed. */
must_check struct error *edits_undo(struct edited_memory memory, const edit_list *edits);
