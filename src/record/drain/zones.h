/* Nests the program's own zones among its calls.
 *
 * A zone is not tied to the stack pointer: the function that begins it may return first, as a
 * wrapper does, and the one that ends it may lie deeper. Its frame takes its parent's stack
 * pointer, made odd, so that calls nest under it and no exit matches it. */
#pragma once

#include "record/drain/nesting.h"

/* Takes a BLOB_ZONE_NAME. False if it is unsound. */
bool zones_define(struct nesting *nesting, const struct payload *blob);
void zones_free(struct zone_names *names);

/* Whether the event begins or ends a zone whose name we have read. Another thread may have sent it.
 */
bool zones_know(const struct nesting *nesting, const struct raw_event *event);

/* Takes beginnings and ends of known zones, for as long as they come. Returns how many. */
size_t zones_take(struct nesting *nesting, struct nested_thread *thread,
                  const struct raw_event *events, size_t count);

/* The call whose frame is number `kept` returns. Zones that are open in it go on in its caller. */
void zones_take_return(struct nesting *nesting, struct nested_thread *thread, size_t kept,
                       uint64_t tick);

/* Closes the zones whose end was waiting for the calls inside them. */
void zones_settle(struct nesting *nesting, struct nested_thread *thread);

static inline bool event_is_zone(const struct raw_event *event)
{
    return event_is_mark(event, MARK_ZONE_BEGIN) || event_is_mark(event, MARK_ZONE_END) ||
           event_is_mark(event, MARK_CALL_BEGIN);
}
