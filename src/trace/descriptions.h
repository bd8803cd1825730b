/* All that a trace holds besides events, as the entries of a record of descriptions. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "trace/inlined.h"
#include "trace/model.h"

/* Longer text is cut. Only the names of deeply nested templates come near it. */
enum {
    DESCRIPTION_MOST_TEXT_BYTES = 1 << 20
};

/* Each appends one entry. */
void describe_start(buffer *out, const struct trace_start *start);
void describe_clock(buffer *out, const struct trace_clock *clock);
void describe_module(buffer *out, const struct trace_module *module);
void describe_function(buffer *out, const struct trace_function *function);
void describe_thread(buffer *out, const struct trace_thread *thread);
void describe_note(buffer *out, const struct trace_note *note);
void describe_attachment(buffer *out, const struct trace_attachment *attachment);
void describe_kind(buffer *out, const struct kind_change *change);
void describe_end(buffer *out, const struct trace_end *end);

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
    struct inlined_places inlined;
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
