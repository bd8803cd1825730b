/* What the manual says of fluoro as a whole, beside the descriptions of its commands. */
#pragma once

#include "cli/options/command.h"

struct definition {
    const char *term, *text;
};

struct topic {
    const char *heading;
    const struct definition *definitions; /* ends with a zeroed one */
};

/* Has no options, and does not run. */
extern const struct command overview;

/* Ends with a zeroed one. */
extern const struct topic overview_topics[];
