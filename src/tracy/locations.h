/* Gives functions their source locations, in the order of first use.
 *
 * A viewer has room for about 32,767 locations that it knows by a key, and as many that come in
 * full with each zone. One more crashes it. Functions past both share one location, and each of
 * their zones carries its own name. */
#pragma once

#include "tracy/source.h"

struct tracy_location {
    uint32_t rank;            /* among the functions that have had a zone, from 1 */
    struct tracy_place place; /* empty until needed */
};

/* Start with the first two members, and the rest zeroed. */
struct tracy_locations {
    struct tracy_source *source;
    struct tracy_wire *wire;
    VECTOR(struct tracy_location) by_function; /* from 1; the first is the unknown function's */
    VECTOR(uint32_t) keyed;                    /* the function of each key, less 1 */
    uint32_t used;
};

void tracy_locations_free(struct tracy_locations *locations);

void tracy_begin_zone(struct tracy_locations *locations, uint32_t function, uint64_t ns);
/* It has its function's name, but a location that keeps it out of the function's statistics. */
void tracy_begin_inherited_zone(struct tracy_locations *locations, uint32_t function, uint64_t ns);

/* Its texts last as long as `locations`. */
struct tracy_place tracy_place_of(struct tracy_locations *locations, uint32_t function);

/* False for a key that the viewer was never given. */
bool tracy_answer_location(struct tracy_locations *locations, uint64_t key);
bool tracy_answer_string(struct tracy_locations *locations, uint64_t key);
