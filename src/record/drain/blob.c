#include "record/drain/blob.h"

#include "record/drain/jumps.h"
#include "record/drain/values.h"
#include "record/drain/zones.h"
#include "source/step/code.h"

/* Past this depth, the oldest was left by a handler that never returned. */
#define MOST_UNFINISHED 16
#define THREAD_NAME_MOST_BYTES 255

_Static_assert((int)BLOB_EVENT == PAYLOAD_EVENT && (int)BLOB_ARGUMENT == PAYLOAD_ARGUMENT,
               "blobs have the numbers of payloads");

/* Its buffer stays in the list, for the next blob. */
static void remove_blob(struct pending_blobs *blobs, struct blob *blob)
{
    struct blob removed = *blob;
    blobs->count--;
    memmove(blob, blob + 1, (blobs->items + blobs->count - blob) * sizeof *blob);
    blobs->items[blobs->count] = removed;
}

void blob_begin(struct nesting *nesting, struct nested_thread *thread,
                const struct raw_event *event, uint64_t tick)
{
    struct pending_blobs *blobs = &thread->blobs;
    if (!blobs->items)
        blobs->items = allocate(MOST_UNFINISHED, sizeof *blobs->items);
    if (blobs->count == MOST_UNFINISHED) {
        nesting_note_lost(nesting, thread, 1);
        remove_blob(blobs, blobs->items);
    }
    struct blob *blob = &blobs->items[blobs->count++];
    blob->serial = event_detail(event);
    blob->type = (uint64_t)event->stack >> 32;
    blob->size = MIN((uint32_t)event->stack, BLOB_MOST_BYTES);
    blob->tick = tick;
    blob->data.count = 0;
}

/* Makes a BLOB_STEPS a PAYLOAD_BLOCKS. False if it is unsound. */
static bool receive_steps(struct nesting *nesting, struct payload *payload)
{
    uint64_t key = payload->number;
    bool is_ours = key - STEP_FIRST_KEY <= UINT32_MAX;
    if (!is_ours && key >= SITE_MOST_NUMBERS)
        return false;
    const uint64_t *known = map_find(&nesting->functions, key);
    uint32_t id = known ? *known : nesting->functions.count;
    /* It is described in full at the end. */
    if (!known && is_ours)
        trace_write_function(nesting->encoder.writer,
                             &(struct trace_function){.id = id, .name = "[stepped code]"});
    else if (!known && !nesting->introduce(nesting->context, key, id))
        return false;
    *map_insert(&nesting->functions, key) = *map_insert(nesting->stepped_ids, key) = id;
    payload->type = PAYLOAD_BLOCKS;
    payload->number = id;
    return true;
}

static void deliver(struct nesting *nesting, struct nested_thread *thread, const struct blob *blob)
{
    struct payload payload = {
        .type = blob->type, .bytes = blob->data.items + sizeof(uint64_t), .size = blob->size};
    memcpy(&payload.number, blob->data.items, sizeof payload.number);
    if ((blob->type >= BLOB_EVENT && blob->type <= BLOB_ARGUMENT) ||
        (blob->type == BLOB_STEPS && receive_steps(nesting, &payload))) {
        thread_enter_lane(nesting, thread);
        thread->now = MAX(thread->now, blob->tick);
        encoder_add_payload(&nesting->encoder, &payload, thread->now);
    } else if (blob->type == BLOB_SNAPSHOT) {
        nesting->wants_snapshot = true;
    } else if (blob->type == BLOB_VALUES) {
        if (!values_receive(nesting, thread, &payload, blob->tick))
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
    struct pending_blobs *blobs = &thread->blobs;
    struct blob *blob = NULL;
    uint32_t site = events->site;
    for (size_t i = 0; i < blobs->count; i++)
        if (MARK_SITE(MARK_BLOB_DATA, blobs->items[i].serial) == site)
            blob = &blobs->items[i];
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
        remove_blob(blobs, blob);
    }
    return taken;
}

void blob_abandon(struct nesting *nesting, struct nested_thread *thread)
{
    struct pending_blobs *blobs = &thread->blobs;
    if (blobs->count)
        nesting_note_lost(nesting, thread, blobs->count);
    for (size_t i = 0; blobs->items && i < MOST_UNFINISHED; i++)
        vector_free(&blobs->items[i].data);
    free(blobs->items);
    *blobs = (struct pending_blobs){0};
}
