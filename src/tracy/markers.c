#include "tracy/markers.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "analysis/wording.h"
#include "base/text.h"

enum {
    /* The viewer numbers all its strings in 24 bits. */
    MOST_MESSAGES = 12 << 20,
    /* Each is a row of the timeline. */
    MOST_PLOTS = 1 << 14,
    /* Of an event that is no text. More would not be read. */
    MOST_HEX_BYTES = 256,
    MOST_PLOT_NAME_BYTES = 1024,
};

/* Frees the text. */
static void send_message(struct tracy_markers *markers, const struct tracy_stack *stack,
                         enum tracy_severity severity, char *text)
{
    struct tracy_zones *zones = markers->zones;
    if (markers->messages++ < MOST_MESSAGES && tracy_choose_lane(zones, stack))
        tracy_send_message(zones->wire, stack->now_ns, severity, text);
    else
        zones->left_out->markers++;
    free(text);
}

static char *event_text(const struct payload *payload)
{
    char *text = payload_text(payload);
    if (text)
        return text;
    auto_free char *hex = text_hex(payload->bytes, MIN(payload->size, MOST_HEX_BYTES));
    return string_format("%s%s (%zu byte%s)", hex, payload->size > MOST_HEX_BYTES ? "…" : "",
                         payload->size, payload->size == 1 ? "" : "s");
}

static char *message_text(const struct payload *payload)
{
    if (!payload_is_event(payload))
        return payload_is_flow(payload) ? payload_describe(payload) : NULL;
    auto_free char *text = event_text(payload);
    return payload->type == PAYLOAD_EVENT
               ? take(text)
               : string_format("type %" PRIu64 ": %s", payload->number, text);
}

/* 0 if there is no room for another plot. */
static uint64_t plot_key(struct tracy_markers *markers, const struct payload *payload)
{
    uint64_t hash = XXH3_64bits(payload->bytes, payload->size) >> 1;
    if (markers->plot_names.count == MOST_PLOTS && !keyed_find(&markers->plot_names, hash))
        return 0;
    char **name =
        keyed_item(&markers->plot_names, hash,
                   string_of_bytes(payload->bytes, MIN(payload->size, MOST_PLOT_NAME_BYTES)));
    return name + 1 - markers->plot_names.items;
}

/* The viewer drops a value that is not finite, and with it the time that the next counts from. */
static void take_counter(struct tracy_markers *markers, const struct tracy_stack *stack,
                         const struct payload *payload)
{
    struct tracy_zones *zones = markers->zones;
    uint64_t key = isfinite(payload->value) ? plot_key(markers, payload) : 0;
    if (key && tracy_choose_lane(zones, stack))
        tracy_send_plot(zones->wire, stack->now_ns, key, payload->value);
    else
        zones->left_out->markers++;
}

void tracy_take_marker(struct tracy_markers *markers, const struct tracy_stack *stack,
                       const struct payload *payload)
{
    char *text = message_text(payload);
    if (text)
        send_message(markers, stack, SEVERITY_INFO, text);
    else if (payload->type == PAYLOAD_COUNTER)
        take_counter(markers, stack, payload);
}

void tracy_take_loss(struct tracy_markers *markers, const struct tracy_stack *stack, uint64_t count,
                     const char *things)
{
    send_message(markers, stack, SEVERITY_WARNING,
                 string_format("[%" PRIu64 " %s lost]", count, things));
}

void tracy_warn(struct tracy_markers *markers, const struct tracy_stack *stack, const char *text)
{
    send_message(markers, stack, SEVERITY_WARNING, string_copy(text));
}

bool tracy_answer_plot_name(struct tracy_markers *markers, uint64_t key)
{
    if (!key || key > markers->plot_names.count)
        return false;
    auto_free char *name = text_printable(markers->plot_names.items[key - 1]);
    tracy_send_name(markers->zones->wire, ITEM_PLOT_NAME, key, name);
    return true;
}

void tracy_markers_free(struct tracy_markers *markers)
{
    vector_each (name, &markers->plot_names)
        free(*name);
    keyed_free(&markers->plot_names);
}
