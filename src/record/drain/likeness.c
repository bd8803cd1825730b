#include "record/drain/likeness.h"

void likeness_add(struct likeness *likeness, uint64_t pair)
{
    const uint32_t halves[] = {pair >> SIGHTING_BITS, pair & ((1 << SIGHTING_BITS) - 1)};
    for (int i = 0; i < 2; i++)
        if (halves[i] && likeness->count < MOST_SIGHTINGS)
            likeness->sightings[likeness->count++] = halves[i];
}

static uint64_t address_of(const struct likeness *likeness, uint32_t index)
{
    return likeness->stack_pointer + sighting_word(likeness->sightings[index]) * sizeof(uint64_t);
}

int likeness_compare(const struct likeness *left, const struct likeness *come_to)
{
    int common = 0;
    for (uint32_t a = 0, b = 0; a < left->count && b < come_to->count;) {
        uint64_t was = address_of(left, a), is = address_of(come_to, b);
        if (was == is && sighting_hash(left->sightings[a]) != sighting_hash(come_to->sightings[b]))
            return -1;
        common += was == is;
        a += was <= is;
        b += is <= was;
    }
    return common;
}
