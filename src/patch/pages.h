/* Changes to a process's memory that are gathered first, and then written together or not at all.
 */
#pragma once

#include "base/map.h"
#include "target/tracee.h"

/* Start with `{.tracee = tracee}`. What is read or written must not change until the end. */
struct pages {
    struct tracee *tracee;
    bool are_scattered; /* so it takes only a part of a page at a time */
    struct map by_number;
    VECTOR(struct page *) all;
    size_t used;
    struct error *error; /* the first; what can't be read is zeroes */
};

/* Whether the memory held these bytes before our changes. */
bool pages_held(struct pages *pages, uint64_t address, const void *bytes, size_t size);
void pages_read(struct pages *pages, uint64_t address, void *bytes, size_t size);
void pages_write(struct pages *pages, uint64_t address, const void *bytes, size_t size);

must_check struct error *pages_commit(struct pages *pages);
/* Starts over, and keeps its own memory. */
void pages_forget(struct pages *pages);
void pages_free(struct pages *pages);
