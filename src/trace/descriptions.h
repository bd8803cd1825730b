/* All that a trace holds besides events, as the entries of a record of descriptions. */
#pragma once

#include "base/fields.h"
#include "trace/inlined.h"
#include "trace/model.h"

enum entry_type {
    ENTRY_START = 1,
    ENTRY_CLOCK = 2,
    ENTRY_MODULE = 3,
    ENTRY_FUNCTION = 4,
    ENTRY_THREAD = 5,
    ENTRY_NOTE = 6,
    ENTRY_END = 7,
    ENTRY_ATTACHMENT = 8,
    ENTRY_KIND = 9,
};

/* Appends one entry. `item` is the struct of trace/model.h that goes with the type. */
void description_write(buffer *out, enum entry_type type, const void *item);

/* The latest description of everything. In the tables an item's index is its id, and an item whose
 * description is missing has only that. */
struct descriptions {
    VECTOR(const char *) command;
    uint64_t unix_ns;
    const char *clock_name;
    struct trace_machine machine;
    struct trace_clock clock;
    VECTOR(struct trace_module) modules;
    VECTOR(struct trace_function) functions;
    VECTOR(struct trace_thread) threads;
    VECTOR(struct trace_note) notes;
    VECTOR(struct trace_attachment) attachments; /* their `function` is not checked */
    VECTOR(struct kind_change) kind_changes;     /* nor is theirs */
    inlined_places inlined;
    bool has_end;
    struct trace_end end;

    bool skips_threads;     /* for a reader whose memory must not grow with them */
    uint64_t entries;       /* read so far */
    VECTOR(void *) storage; /* what the strings point into */
};

#define NO_DESCRIPTIONS ((struct descriptions){.clock_name = "", .machine = {"", "", ""}})

/* Takes in the entries of one record, and keeps their memory. False if some were unsound. */
bool descriptions_read(struct descriptions *all, buffer *entries);

/* Extends the tables to these lengths, as far as lost descriptions can explain them. */
void descriptions_pad(struct descriptions *all, uint64_t functions, uint64_t threads);

void descriptions_free(struct descriptions *all);
