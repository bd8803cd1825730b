/* One trace as the page sees it, whether a server answers its questions or a file holds them. */
#pragma once

#include "analysis/overview/overview.h"
#include "view/panels.h"

/* Writes what `fluoro annotate --format json` would. May be called on any thread. */
typedef struct error *code_writer(struct trace *trace, const struct selection *selection,
                                  uint32_t function, struct progress *progress, buffer *out);

struct viewer {
    const struct trace *trace;
    const char *command; /* that was traced */
    code_writer *write_code;
    struct overview overview;
};

/* What never changes: names, threads, notes, and how busy each moment was. */
void viewer_write_facts(const struct viewer *viewer, buffer *out);

/* The lanes so far, and how far the overview is. */
void viewer_write_lanes(struct viewer *viewer, buffer *out);

struct panel {
    const char *name;
    panel_writer *write;
};

/* Ends with a zeroed one. */
extern const struct panel viewer_panels[];

/* Starts the walk at a bookmark, and keeps the answer for a whole trace in the cache. The overview
 * must be whole. */
must_check struct error *viewer_write_panel(const struct viewer *viewer, const struct panel *panel,
                                            const struct selection *selection,
                                            struct progress *progress, buffer *out);

must_check struct error *viewer_write_code(const struct viewer *viewer, uint32_t function,
                                           const struct selection *selection,
                                           struct progress *progress, buffer *out);
