/* Compiled without vector registers; anything that may use them goes through xray_call_out. */
#include "xray/dispatch.h"

_Atomic(void *) xray_handlers[HANDLER_SLOTS];
atomic_bool xray_all_are_on;

static inline void *handler_for(uint32_t id, enum handler_kind which)
{
    void *handler = xray_handlers[which];
    return handler && (!xray_all_are_on || xray_table.functions[id].is_on) ? handler : NULL;
}

static bool is_recorded(enum handler_kind which)
{
    return !xray_handlers[which] && !xray_all_are_on;
}

void xray_on_entry(const struct sled_frame *frame __attribute__((unused)), uint32_t id, int kind,
                   const void *stack)
{
    if (is_recorded(HANDLER_OF_CALLS))
        fluoro_call_begin(&xray_table.functions[id].site, stack);
    void *handler = handler_for(id, HANDLER_OF_CALLS);
    if (handler)
        xray_call_out(id, kind, 0, handler, kind);
}

void xray_on_logged_entry(const struct sled_frame *frame, uint32_t id, int kind, const void *stack)
{
    if (is_recorded(HANDLER_OF_CALLS)) {
        fluoro_call_begin(&xray_table.functions[id].site, stack);
        fluoro_argument(frame->arguments[0]);
    }
    void *handler = handler_for(id, HANDLER_OF_ARGUMENTS);
    if (!handler)
        handler = handler_for(id, HANDLER_OF_CALLS);
    if (handler)
        xray_call_out(id, kind, frame->arguments[0], handler, kind);
}

void xray_on_exit(const struct sled_frame *frame, uint32_t id, int kind, const void *stack)
{
    void *handler = handler_for(id, HANDLER_OF_CALLS);
    if (handler)
        xray_call_out(id, kind, 0, handler, kind);
    if (is_recorded(HANDLER_OF_CALLS) && (kind == SLED_EXIT || xray_tail_is_taken(frame)))
        fluoro_call_end(stack);
}

static uint32_t id_of_event(const struct sled_frame *frame)
{
    uintptr_t after = xray_return_address(frame);
    struct event_sled nearest = {0};
    for (size_t i = 0; i < xray_table.event_count; i++) {
        struct event_sled event = xray_table.events[i];
        if (event.address < after && event.address > nearest.address)
            nearest = event;
    }
    return nearest.id;
}

static void record_event(const uint64_t arguments[3], int kind)
{
    bool is_typed = kind == SLED_TYPED_EVENT;
    uint64_t type = arguments[0], data = arguments[is_typed], size = arguments[is_typed + 1];
    if (xray_table.has_narrow_events) {
        type = (uint16_t)type;
        size = (uint32_t)size;
    }
    xray_call_out(is_typed ? (uint64_t)&type : 0, data, size, fluoro_checked_event, kind);
}

void xray_on_event(const struct sled_frame *frame, uint32_t id, int kind)
{
    const uint64_t *arguments = frame->arguments;
    enum handler_kind which = kind == SLED_EVENT ? HANDLER_OF_EVENTS : HANDLER_OF_TYPED_EVENTS;
    if (is_recorded(which) && is_active())
        record_event(arguments, kind);
    id = xray_all_are_on ? id_of_event(frame) : 0;
    void *handler = handler_for(id, which);
    if (handler)
        xray_call_out(arguments[0], arguments[1], arguments[2], handler, kind);
}
