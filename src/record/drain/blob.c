#include "record/drain/blob.h"

#include "record/drain/jumps.h"
#include "record/drain/zones.h"
#include "source/modules/arguments.h"
#include "source/step/feed.h"

/* Past this depth, the oldest was left by a handler that never returned. */
#define MOST_UNFINISHED 16
#define THREAD_NAME_MOST_BYTES 255

_Static_assert((int)BLOB_EVENT == PAYLOAD_EVENT && (int)BLOB_ARGUMENT == PAYLOAD_ARGUMENT,
               "cargo has the numbers of payloads");

/* Its buffer stays in the hold, for the next blob. */
static void remove_blob(struct pending_blobs *hold, struct blob *blob)
{
    struct blob removed = *blob;
    hold->count--;
    memmove(blob, blob + 1, (hold->items + hold->count - blob) * sizeof *blob);
    hold->items[hold->count] = removed;
}

void blob_begin(struct nesting *nesting, struct nested_thread *thread,
                const struct raw_event *event, uint64_t tick)
{
    struct pending_blobs *hold = &thread->hold;
    if (!hold->items)
        hold->items = allocate(MOST_UNFINISHED, sizeof *hold->items);
    if (hold->count == MOST_UNFINISHED) {
        nesting_note_lost(nesting, thread, 1);
        remove_blob(hold, hold->items);
    }
    struct blob *blob = &hold->items[hold->count++];
    blob->serial = event_detail(event);
    blob->type = (uint64_t)event->stack >> 32;
    blob->size = MIN((uint32_t)event->stack, BLOB_MOST_BYTES);
    blob->tick = tick;
    blob->data.count = 0;
}

static void deliver(struct nesting *nesting, struct nested_thread *thread, const struct blob *blob)
{
    struct payload payload = {
        .type = blob->type, .bytes = blob->data.items + sizeof(uint64_t), .size = blob->size};
    memcpy(&payload.number, blob->data.items, sizeof payload.number);
    if ((blob->type >= BLOB_EVENT && blob->type <= BLOB_ARGUMENT) ||
        (blob->type == BLOB_STEPS && step_feed_receive(nesting, &payload))) {
        thread_enter_lane(nesting, thread);
        thread->now = MAX(thread->now, blob->tick);
        encoder_add_payload(&nesting->encoder, &payload, thread->now);
    } else if (blob->type == BLOB_SNAPSHOT) {
        nesting->wants_snapshot = true;
    } else if (blob->type == BLOB_VALUES) {
        if (!arguments_receive(nesting, thread, &payload, blob->tick))
            nesting_note_lost(nesting, thread, 1);
    } else if (blob->type == BLOB_THREAD_NAME) {
        free(thread->given_name);
        thread->given_name =
            string_format("%.*s", (int)MIN(payload.size, THREAD_NAME_MOST_BYTES), payload.bytes);
        thread->is_renamed = true;
    } else if (blob->type != BLOB_ZONE_NAME || !zones_define(nesting, &payload)) {
        nesting_note_lost(nesting, thread, 1);
    }
}

size_t blob_take_data(struct nesting *nesting, struct nested_thread *thread,
                      const struct raw_event *events, size_t count)
{
    struct pending_blobs *hold = &thread->hold;
    struct blob *blob = NULL;
    uint32_t site = events->site;
    for (size_t i = 0; i < hold->count; i++)
        if (MARK_SITE(MARK_BLOB_DATA, hold->items[i].serial) == site)
            blob = &hold->items[i];
    if (!blob)
        return 1; /* it is counted as lost where it began */
    size_t whole = sizeof(uint64_t) + blob->size, taken = 0;
    vector_reserve(&blob->data, whole + BLOB_DATA_BYTES);
    do {
        memcpy(blob->data.items + blob->data.count, &events[taken++], BLOB_DATA_BYTES);
        blob->data.count += BLOB_DATA_BYTES;
    } while (blob->data.count < whole && taken < count && events[taken].site == site);
    if (blob->data.count >= whole) {
        deliver(nesting, thread, blob);
        remove_blob(hold, blob);
    }
    return taken;
}

void blob_abandon(struct nesting *nesting, struct nested_thread *thread)
{
    struct pending_blobs *hold = &thread->hold;
    if (hold->count)
        nesting_note_lost(nesting, thread, hold->count);
    for (size_t i = 0; hold->items && i < MOST_UNFINISHED; i++)
        vector_free(&hold->items[i].data);
    free(hold->items);
    *hold = (struct pending_blobs){0};
}
