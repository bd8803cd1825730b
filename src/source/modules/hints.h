/* Tells what a function without a name may be, from the strings and imports that it uses. */
#pragma once

#include "source/modules/lister.h"

/* Start with the lister's module. */
struct hinter {
    struct lister lister;
    struct map imports; /* a call's target -> its name, or NULL */
};

/* Writes nothing if it uses none. */
void hint_write(struct hinter *hinter, struct trace_writer *writer,
                const struct trace_function *function);
void hinter_free(struct hinter *hinter);
