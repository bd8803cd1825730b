#include "tracy/locations.h"

enum {
    MOST_KEYED = 32000,
    MOST_IN_FULL = 32000,
    SHARED_KEY = MOST_KEYED + 1,
    INHERITED_KEY = MOST_KEYED + 2,
    /* A location's key gives those of its two strings. */
    STRING_OF_NAME = 0,
    STRING_OF_FILE = 1,
    STRINGS_PER_KEY = 2,
};

static struct tracy_location *location_of(struct tracy_locations *locations, uint32_t function)
{
    return vector_at(&locations->by_function, (uint32_t)(function + 1));
}

struct tracy_place tracy_place_of(struct tracy_locations *locations, uint32_t function)
{
    struct tracy_location *location = location_of(locations, function);
    if (!location->place.name)
        location->place = tracy_source_place(locations->source, function);
    return location->place;
}

void tracy_begin_zone(struct tracy_locations *locations, uint32_t function, uint64_t ns)
{
    struct tracy_location *location = location_of(locations, function);
    if (unlikely(!location->rank)) {
        location->rank = ++locations->used;
        if (location->rank <= MOST_KEYED)
            vector_push(&locations->keyed, function);
    }
    if (likely(location->rank <= MOST_KEYED)) {
        tracy_send_zone_begin(locations->wire, ns, location->rank);
        return;
    }
    struct tracy_place place = tracy_place_of(locations, function);
    if (location->rank <= MOST_KEYED + MOST_IN_FULL) {
        tracy_send_zone_begin_at(locations->wire, ns, &place);
    } else {
        tracy_send_zone_begin(locations->wire, ns, SHARED_KEY);
        tracy_send_zone_text(locations->wire, ITEM_ZONE_NAME, place.name);
    }
}

void tracy_begin_inherited_zone(struct tracy_locations *locations, uint32_t function, uint64_t ns)
{
    tracy_send_zone_begin(locations->wire, ns, INHERITED_KEY);
    tracy_send_zone_text(locations->wire, ITEM_ZONE_NAME, tracy_place_of(locations, function).name);
}

static bool find_place(struct tracy_locations *locations, uint64_t key, struct tracy_place *place)
{
    if (key == SHARED_KEY)
        *place = (struct tracy_place){.name = "[more functions]", .file = "<unknown>"};
    else if (key == INHERITED_KEY)
        *place = (struct tracy_place){.name = "[inherited]", .file = "<unknown>"};
    else if (key && key <= locations->keyed.count)
        *place = tracy_place_of(locations, locations->keyed.items[key - 1]);
    else
        return false;
    return true;
}

bool tracy_answer_location(struct tracy_locations *locations, uint64_t key)
{
    struct tracy_place place;
    if (!find_place(locations, key, &place))
        return false;
    tracy_send_location(locations->wire, key * STRINGS_PER_KEY + STRING_OF_NAME,
                        key * STRINGS_PER_KEY + STRING_OF_FILE, place.line);
    return true;
}

bool tracy_answer_string(struct tracy_locations *locations, uint64_t key)
{
    struct tracy_place place;
    if (!find_place(locations, key / STRINGS_PER_KEY, &place))
        return false;
    tracy_send_name(locations->wire, ITEM_STRING, key,
                    key % STRINGS_PER_KEY == STRING_OF_NAME ? place.name : place.file);
    return true;
}

void tracy_locations_free(struct tracy_locations *locations)
{
    vector_each (location, &locations->by_function) {
        free(location->place.name);
        free(location->place.file);
    }
    vector_free(&locations->by_function);
    vector_free(&locations->keyed);
}
