/* Translates between addresses in the stubs and in the program's own code. */
#include "agent/core/agent.h"

const struct stub_area *area_with_stub(uint64_t address)
{
    for (uint32_t i = 0; i < agent_settings.area_count; i++) {
        const struct stub_area *area = &agent_settings.areas[i];
        if (area->code_end && address - area->start < area->points)
            return area;
    }
    return NULL;
}

const struct stub_area *area_with_code(uint64_t address)
{
    for (uint32_t i = 0; i < agent_settings.area_count; i++) {
        const struct stub_area *area = &agent_settings.areas[i];
        if (address < area->code_end && address >= area->code_start && !area->is_superseded)
            return area;
    }
    return NULL;
}

/* How many points have a key below `limit`. */
static uint32_t count_below(const struct stub_area *area, bool by_stub, uint64_t limit)
{
    const struct point *points = area_points(area);
    uint32_t low = 0, high = area->point_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (by_stub ? points[middle].stub < limit
                    : !points[middle].is_aside && points[middle].original < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct point *point_before_stub(const struct stub_area *area, uint64_t address)
{
    uint32_t count = count_below(area, true, address - area->start + 1);
    return count ? &area_points(area)[count - 1] : NULL;
}

const struct point *point_of_original(const struct stub_area *area, uint64_t address)
{
    uint64_t original = address - area->code_start;
    uint32_t index = count_below(area, false, original);
    const struct point *point = &area_points(area)[index];
    return index < area->point_count && !point->is_aside && point->original == original ? point
                                                                                        : NULL;
}
