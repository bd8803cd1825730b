/* Describes modules and functions in the trace. For the thread that has the writer. */
#pragma once

#include "source/modules/modules.h"

struct module_totals {
    uint64_t traced, entry_only, refused, filtered_out;
    uint32_t modules;
    uint64_t ran, ran_unnamed, muted;
    char *
        most_unnamed; /* the path of the module with the most functions that ran unnamed, or NULL */
};

/* Describes function `number` as `id`, under the name in its own file. False if there is none such.
 */
bool modules_introduce(struct modules *modules, struct trace_writer *writer, uint32_t number,
                       uint32_t id);

/* Gives the module its number in the trace, if it has none. */
void modules_describe(struct modules *modules, struct trace_writer *writer, struct module *module);
/* As module_is_intact, a moment ago. */
bool module_was_just_intact(struct module *module);

/* What the program says of a zone. A string that it didn't give is "". */
struct zone_name {
    const char *name, *file, *module;
    uint64_t address;
    uint32_t line;
};

/* The number of the function that a site without a name stands for, if probes know it too. */
bool modules_find_probed(struct modules *modules, const struct zone_name *name, uint32_t *number);
void modules_introduce_zone(struct modules *modules, struct trace_writer *writer,
                            const struct zone_name *name, uint32_t id);
void modules_write_news(struct modules *modules, struct trace_writer *writer);
/* For a reader that follows: describes functions again once their debug file is open. */
void modules_write_symbols(struct modules *modules, struct trace_writer *writer);

/* Describes again every function that ran, with all that debug files know of it. */
void modules_finish(struct modules *modules, struct trace_writer *writer,
                    struct module_totals *totals);
