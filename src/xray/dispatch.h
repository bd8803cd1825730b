/* What a sled does: call the program's handler, or else go into the trace, if there is one. */
#pragma once

#include "xray/machine.h"

enum handler_kind {
    HANDLER_OF_CALLS,
    HANDLER_OF_ARGUMENTS,
    HANDLER_OF_EVENTS,
    HANDLER_OF_TYPED_EVENTS,
    HANDLER_SLOTS,
};

extern _Atomic(void *) xray_handlers[HANDLER_SLOTS];

/* Under `fluoro record`, once a handler has been due. Its probes go on recording, and a function's
 * `is_on` alone decides whether handlers hear of it. */
extern atomic_bool xray_all_are_on;

static inline bool is_active(void)
{
    return __atomic_load_n(&fluoro_is_active, __ATOMIC_RELAXED);
}

/* The trampolines call these, with vector registers unsaved. `id` is not set for events.
 * `stack` is as for fluoro_call_begin. */
void xray_on_entry(const struct sled_frame *frame, uint32_t id, int kind, const void *stack);
void xray_on_logged_entry(const struct sled_frame *frame, uint32_t id, int kind, const void *stack);
void xray_on_exit(const struct sled_frame *frame, uint32_t id, int kind, const void *stack);
void xray_on_event(const struct sled_frame *frame, uint32_t id, int kind);
