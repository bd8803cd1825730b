#include "record/drain/cargo.h"

#include "record/drain/switching.h"
#include "record/drain/zones.h"
#include "record/modules/arguments.h"
#include "record/step/feed.h"

/* Past this depth, the oldest was left by a handler that never returned. */
#define MOST_UNFINISHED 16
#define THREAD_NAME_MOST_BYTES 255

_Static_assert((int)CARGO_EVENT == PAYLOAD_EVENT && (int)CARGO_ARGUMENT == PAYLOAD_ARGUMENT,
               "cargo has the numbers of payloads");

/* Its buffer stays in the hold, for the next cargo. */
static void remove_cargo(struct cargo_hold *hold, struct cargo *cargo)
{
    struct cargo removed = *cargo;
    hold->count--;
    memmove(cargo, cargo + 1, (hold->items + hold->count - cargo) * sizeof *cargo);
    hold->items[hold->count] = removed;
}

void cargo_begin(struct nesting *nesting, struct strand *strand, const struct raw_event *event,
                 uint64_t step)
{
    struct cargo_hold *hold = &strand->hold;
    if (!hold->items)
        hold->items = allocate(MOST_UNFINISHED, sizeof *hold->items);
    if (hold->count == MOST_UNFINISHED) {
        nesting_note_lost(nesting, strand, 1);
        remove_cargo(hold, hold->items);
    }
    struct cargo *cargo = &hold->items[hold->count++];
    cargo->serial = event_detail(event);
    cargo->type = (uint64_t)event->stack >> 32;
    cargo->size = MIN((uint32_t)event->stack, CARGO_MOST_BYTES);
    cargo->step = step;
    cargo->data.count = 0;
}

static void deliver(struct nesting *nesting, struct strand *strand, const struct cargo *cargo)
{
    struct payload payload = {
        .type = cargo->type, .bytes = cargo->data.items + sizeof(uint64_t), .size = cargo->size};
    memcpy(&payload.number, cargo->data.items, sizeof payload.number);
    if ((cargo->type >= CARGO_EVENT && cargo->type <= CARGO_ARGUMENT) ||
        (cargo->type == CARGO_STEPS && step_feed_receive(nesting, &payload))) {
        strand_enter_lane(nesting, strand);
        strand->now = MAX(strand->now, cargo->step);
        encoder_add_payload(&nesting->encoder, &payload, strand->now);
    } else if (cargo->type == CARGO_SNAPSHOT) {
        nesting->wants_snapshot = true;
    } else if (cargo->type == CARGO_VALUES) {
        if (!arguments_receive(nesting, strand, &payload, cargo->step))
            nesting_note_lost(nesting, strand, 1);
    } else if (cargo->type == CARGO_THREAD_NAME) {
        free(strand->given_name);
        strand->given_name =
            string_format("%.*s", (int)MIN(payload.size, THREAD_NAME_MOST_BYTES), payload.bytes);
        strand->is_renamed = true;
    } else if (cargo->type != CARGO_ZONE_NAME || !zones_define(nesting, &payload)) {
        nesting_note_lost(nesting, strand, 1);
    }
}

size_t cargo_take_data(struct nesting *nesting, struct strand *strand,
                       const struct raw_event *events, size_t count)
{
    struct cargo_hold *hold = &strand->hold;
    struct cargo *cargo = NULL;
    uint32_t site = events->site;
    for (size_t i = 0; i < hold->count; i++)
        if (MARK_SITE(MARK_CARGO_DATA, hold->items[i].serial) == site)
            cargo = &hold->items[i];
    if (!cargo)
        return 1; /* it is counted as lost where it began */
    size_t whole = sizeof(uint64_t) + cargo->size, taken = 0;
    vector_reserve(&cargo->data, whole + CARGO_DATA_BYTES);
    do {
        memcpy(cargo->data.items + cargo->data.count, &events[taken++], CARGO_DATA_BYTES);
        cargo->data.count += CARGO_DATA_BYTES;
    } while (cargo->data.count < whole && taken < count && events[taken].site == site);
    if (cargo->data.count >= whole) {
        deliver(nesting, strand, cargo);
        remove_cargo(hold, cargo);
    }
    return taken;
}

void cargo_abandon(struct nesting *nesting, struct strand *strand)
{
    struct cargo_hold *hold = &strand->hold;
    if (hold->count)
        nesting_note_lost(nesting, strand, hold->count);
    for (size_t i = 0; hold->items && i < MOST_UNFINISHED; i++)
        vector_free(&hold->items[i].data);
    free(hold->items);
    *hold = (struct cargo_hold){0};
}
