/* Splits code into basic blocks where no plan has done so: for stepping, and for the kernel. Pure.
 */
#pragma once

#include "isa/decode.h"
#include "trace/listing.h"

/* As for probes, a call does, and a system call does not. */
static inline bool insn_ends_block(enum insn_kind kind)
{
    return !insn_falls_through(kind) || insn_has_target(kind) || insn_is_call(kind);
}

/* Follows the flow through the listing's code from `starts`, then takes in whatever else decodes
 * and is no padding. The graph takes no outcomes: it serves ranges, and shows the direct edges. */
void blocks_find(const struct listing *listing, const uint64_t *starts, size_t start_count,
                 struct block_graph *graph);
