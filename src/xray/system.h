/* What the runtime needs of the operating system and the binary format. A port implements this
 * header with libc alone, and without malloc, which may be instrumented and not yet ready. */
#pragma once

#include "xray/table.h"

/* The compiler's table in the running program. */
struct sled_section {
    const struct sled *start, *end;
    bool has_narrow_events;
    const char *module; /* the path of its file, or "" */
    uintptr_t bias;     /* of that file's addresses */
};

struct sled_section xray_find_section(void);

/* Makes other processors drop the instructions that they have fetched ahead. */
void xray_synchronise_processors(void);
