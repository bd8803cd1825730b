/* Parses the text of the files under /proc/TID. Any text may be NULL, for a thread that is gone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct mapping {
    uint64_t start, end;
    const char *path;
    uint64_t file_offset, inode;
    bool is_readable, is_executable;
};

typedef VECTOR(struct mapping) mapping_list;

/* Cuts `maps` into lines, into which the paths point. */
void parse_mappings(char *maps, mapping_list *mappings);

/* What follows "FIELD:" in `status`, or NULL. Not for the first field, the name. */
const char *status_field(const char *status, const char *field);

/* The decimal number of that field that has `skipped` others after it, or 0. */
long status_number_from_end(const char *status, const char *field, int skipped);

/* A number in `sched`, or 0. A time is given in nanoseconds. */
uint64_t sched_number(const char *sched, const char *field);

/* The number that stands `place` fields after the name in `stat`, or 0. */
uint64_t stat_number(const char *stat, int place);
/* The letter after the name, or 0. */
char stat_state(const char *stat);
