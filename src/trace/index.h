/* Where the records of a file are: read from its index, or rebuilt by scanning it. */
#pragma once

#include "base/progress.h"
#include "trace/block.h"
#include "trace/record.h"

struct indexed_block {
    uint64_t offset;
    struct block_summary summary;
};

typedef VECTOR(struct indexed_block) indexed_list;

struct trace_index {
    VECTOR(uint64_t) descriptions; /* offsets */
    indexed_list blocks, samples, counts;
    uint64_t first_number; /* of the first block, where earlier ones are left out on purpose */
};

/* Appends to a piece of the index the entry of a record. `summary` is NULL but for a block. */
void index_write_entry(buffer *piece, uint32_t type, size_t payload_size,
                       const struct block_summary *summary);

/* Appends the payload of the trailer, which itself will stand at `offset`. */
void index_write_trailer(buffer *out, uint64_t last_piece, uint64_t offset);

/* False, and leaves `index` empty, unless the file ends in an index that covers all of it. */
bool index_load(const struct trace_file *file, struct trace_index *index);

/* Finds every whole record. Returns the number of damaged places, which a cut end is not. */
uint64_t index_rebuild(const struct trace_file *file, struct trace_index *index,
                       struct progress *progress);

/* For a file that is being written: adds the whole records from `*offset` on, and moves it past
 * them. */
void index_extend(const struct trace_file *file, struct trace_index *index, uint64_t *offset);

void index_free(struct trace_index *index);
