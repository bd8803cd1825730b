/* Appends to a trace file. For one thread at a time.
 *
 * Descriptions are gathered, and written with the next block or flush. The first failure (a full
 * disk) is kept for `trace_writer_close`; the file then ends at its last whole record, and later
 * calls do nothing. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "trace/block.h"

struct trace_writer;

/* The descriptor stays the caller's. It need not be seekable. */
struct trace_writer *trace_writer_open(int fd, const struct trace_start *start);

void trace_write_clock(struct trace_writer *writer, const struct trace_clock *clock);
void trace_write_module(struct trace_writer *writer, const struct trace_module *module);
void trace_write_function(struct trace_writer *writer, const struct trace_function *function);
/* The next id. */
uint32_t trace_writer_functions(const struct trace_writer *writer);
void trace_write_thread(struct trace_writer *writer, const struct trace_thread *thread);
void trace_write_note(struct trace_writer *writer, const struct trace_note *note);
void trace_write_attachment(struct trace_writer *writer, const struct trace_attachment *attachment);
/* In the order of time for each function. */
void trace_write_kind(struct trace_writer *writer, const struct kind_change *change);
void trace_write_block(struct trace_writer *writer, const struct event_block *block);
void trace_write_packed(struct trace_writer *writer, const struct packed_block *block);
void trace_writer_flush(struct trace_writer *writer);

/* The file stays within this size, and is whole: from the first block that would leave no room for
 * the names and the index, blocks are left out. */
void trace_writer_limit(struct trace_writer *writer, uint64_t most_bytes);
/* For blocks; UINT64_MAX with no limit. */
uint64_t trace_writer_room(const struct trace_writer *writer);
bool trace_writer_is_full(const struct trace_writer *writer);
/* In the blocks of events that were written. */
uint64_t trace_writer_calls(const struct trace_writer *writer);
/* With those that were only counted. */
uint64_t trace_writer_all_calls(const struct trace_writer *writer);

/* Reads a large trace while it is written, and has the last word in it. Meant as the first member
 * of its owner's state. */
struct trace_appendix {
    uint64_t least_calls;
    /* Called when the file holds that many. */
    void (*start)(struct trace_appendix *self, int fd);
    /* Called after a start, when the file holds all but its end. */
    void (*finish)(struct trace_appendix *self, struct trace_writer *writer);
};

/* Accepts NULL. A file with a limit has no room for one. */
void trace_writer_set_appendix(struct trace_writer *writer, struct trace_appendix *appendix);

bool trace_writer_failed(const struct trace_writer *writer);

/* Writes the end and the index, gives the file's size, and frees the writer. */
must_check struct error *trace_writer_close(struct trace_writer *writer,
                                            const struct trace_end *end, uint64_t *size);
