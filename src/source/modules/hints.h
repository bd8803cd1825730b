/* Tells what a function is where its name does not: it has none, or several. */
#pragma once

#include "names/names.h"
#include "source/modules/lister.h"

/* Start with the lister's module. */
struct hinter {
    struct lister lister;
    struct map imports; /* a call's target -> its name, or NULL */
};

/* From the strings and imports that it uses. Writes nothing if it uses none. */
void hint_write(struct hinter *hinter, struct trace_writer *writer,
                const struct trace_function *function);
/* A linker may fold functions with the same code into one, whose calls are those of them all. */
void hint_write_other_names(const struct names *names, struct trace_writer *writer,
                            const struct trace_function *function);
void hinter_free(struct hinter *hinter);
