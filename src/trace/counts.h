/* Counts: what has added up in a stretch of time, and has no events. They are written again and
 * again as the run goes, each time with only what is new. */
#pragma once

#include "trace/block.h"

/* For a counter that threads share. */
#define ANY_THREAD UINT32_MAX

enum count_type {
    COUNT_CALLS,     /* of `function`, beside those that were timed */
    COUNT_CPU_NS,    /* the thread's CPU time, in the program, its probes and the kernel */
    COUNT_QUEUED_NS, /* the time for which it could have run, but had no processor */
};

struct count {
    uint32_t type, thread, function;
    uint64_t from, until; /* ticks: of the count before, and of this one */
    uint64_t amount;
};

typedef VECTOR(struct count) count_list;

/* In one record. */
#define MOST_COUNTS (1U << 16)

/* Empties the list, which must have some. */
struct packed_block counts_pack(count_list *counts, struct column_packer *columns);

/* Replaces the content of `counts`. False if the payload is unsound. Threads and functions are not
 * checked against the trace. */
bool counts_decode(ZSTD_DCtx *unpacker, struct cursor payload, count_list *counts);
