/* The text of one `--args`: GLOB, GLOB(TYPE,...), GLOB(TYPE,...)->TYPE or GLOB->TYPE. */
#pragma once

#include "names/prototype.h"
#include "source/modules/filter.h"

/* A probe copies what it reads to the program's stack, so it must be little. */
#define MOST_ARGUMENTS 16
#define DEFAULT_EXTENT 128
#define MOST_EXTENT 1024
#define MOST_EXTENTS_IN_ALL (MOST_ARGUMENTS * DEFAULT_EXTENT)

struct argument_spec {
    const char *text;
    char *glob;
    struct filter functions;
    bool has_types; /* else they come from DWARF */
    struct prototype prototype;
    bool names_traced, was_applied;
};

/* `text` must outlive it. The hint of an error points at the fault. */
must_check struct error *argument_spec_parse(const char *text, struct argument_spec **spec);
void argument_spec_free(struct argument_spec *spec);

static inline bool argument_spec_shows_arguments(const struct argument_spec *spec)
{
    return !spec->has_types || strchr(spec->text + strlen(spec->glob), '(');
}

/* An error if it has been of use for no function so far. */
must_check struct error *argument_spec_check(const struct argument_spec *spec);
