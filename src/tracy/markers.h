/* What a program says beside its calls: events and flows become messages, and counters plots. */
#pragma once

#include "tracy/zones.h"

/* Start with the first member, and the rest zeroed. */
struct tracy_markers {
    struct tracy_zones *zones;
    KEYED(char *) plot_names; /* by hash; a plot's key is 1 + its place */
    uint64_t messages;
};

void tracy_markers_free(struct tracy_markers *markers);

/* Each is for the moment that the stack has reached. Other types of payload are passed over. */
void tracy_take_marker(struct tracy_markers *markers, const struct tracy_stack *stack,
                       const struct payload *payload);
void tracy_take_loss(struct tracy_markers *markers, const struct tracy_stack *stack, uint64_t count,
                     const char *things);

void tracy_warn(struct tracy_markers *markers, const struct tracy_stack *stack, const char *text);

/* False for a key that the viewer was never given. */
bool tracy_answer_plot_name(struct tracy_markers *markers, uint64_t key);
