/* The trace that is served, and the part of it that is wanted. All viewers share one. */
#pragma once

#include "analysis/walk.h"
#include "tracy/wire.h"

/* They take a viewer 2 GB, and a quarter of a minute. */
#define TRACY_MANY_ZONES 50000000

struct module_names;

/* Start with the first four members, and the rest zeroed. */
struct tracy_source {
    struct trace *trace;
    bool is_growing; /* it is still being recorded */
    struct selection selection;
    uint64_t least_ns; /* shorter calls are left out */
    VECTOR(struct module_names *) modules;
};

/* The trace stays the caller's. */
void tracy_source_free(struct tracy_source *source);

/* The unknown function's id moves as a trace grows, so this stands for it. */
#define TRACY_UNKNOWN_FUNCTION UINT32_MAX

/* The best that is known of a function by now, as printable text that the caller frees. */
struct tracy_place tracy_source_place(struct tracy_source *source, uint32_t function);

/* The last part of the command's first word. */
const char *tracy_source_program(const struct tracy_source *source);

/* What a viewer could not be given, for its own limits. */
struct tracy_left_out {
    uint64_t deep_calls, crowded_calls, markers;
    bool late_part;
};
