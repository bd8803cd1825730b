/* All that the viewer remembers of one block, as bytes. The cache holds the same bytes. */
#pragma once

#include "analysis/overview/scan.h"

/* Items at one level of detail: those of a block, or of several tiles. */
struct tile {
    uint64_t first, last; /* bounds of their times; `first` is the greater if there are none */
    unsigned level;
    struct cursor items; /* for items_read */
};

struct block_digest {
    struct tile tile;
    bool has_marks;
    struct cursor symbols;    /* of the functions that it calls, as rising differences */
    struct cursor last_items; /* for items_read: the last item or so of each key */
    struct cursor edges;      /* see below */
};

/* Thins the items until they fit a tile. */
void tile_write(buffer *out, item_list *items, unsigned level);
struct tile tile_read(struct cursor *in);

/* Appends nothing for a damaged block. */
void digest_write(buffer *out, struct scan *scan, const struct trace *trace, size_t position);

/* False if there is none. It points into the bytes. */
bool digest_read(struct cursor in, struct block_digest *digest);

/* `edges` holds a count and that many threads, and then stacks to its end. */
extern const struct field thread_edge_fields[];
/* Replaces the items in the edge's two lists. */
void digest_read_stack(struct cursor *edges, struct stack_edge *edge);
