/* Answers the timeline's questions from the overview, and from as few blocks as it takes. */
#pragma once

#include "analysis/overview/overview.h"

struct timeline_query {
    struct window window;
    const uint16_t *depths; /* by lane: 0 to leave it out, or else 1 + the rows of calls wanted */
    size_t lane_count;      /* in `depths` */
    size_t most_blocks;     /* to decode; the answer is coarser if it would take more */
    size_t most_items;
};

/* Writes {"level", "rows": [{"lane", "row", "items"}]}. False if there are too many items. */
bool timeline_answer(struct overview *overview, const struct timeline_query *query, buffer *out);

/* Four values: the start less `before`, the length, what it is, and a detail. */
void timeline_write_item(buffer *out, const struct item *item, uint64_t before);

/* For the next or the previous item that matches in any of three ways. */
struct search {
    const char *text;  /* within a function's name or an event, in any case; or NULL */
    uint32_t function; /* or NO_FUNCTION */
    bool has_flow;
    uint64_t flow;
    uint64_t tick; /* the place to look from: items are in the order of start, lane and row */
    uint32_t lane, row;
    bool backwards;
};

/* Writes one row with one item, or null. The overview must be whole. */
void timeline_find(const struct overview *overview, const struct search *search,
                   struct progress *progress, buffer *out);
