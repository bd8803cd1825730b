#include "source/modules/stub_areas.h"

/* Reading this many takes about as long as reading one. */
#define POINTS_AT_ONCE 256

void stub_areas_read(int tid, uint64_t agent, area_list *areas)
{
    uint64_t settings = agent + agent_header()->settings;
    uint32_t count = 0;
    if (!process_read(tid, settings + offsetof(struct agent_settings, area_count), &count,
                      sizeof count))
        return;
    vector_resize(areas, MIN(count, AGENT_MOST_AREAS));
    if (!process_read(tid, settings + offsetof(struct agent_settings, areas), areas->items,
                      areas->count * sizeof *areas->items))
        areas->count = 0;
}

const struct stub_area *stub_area_at(const area_list *areas, uint64_t address)
{
    vector_each (area, areas)
        if (area->code_end && address - area->start < area->points)
            return area;
    return NULL;
}

/* The table can have millions of points, so it is searched where it lies. */
bool stub_points_at(int tid, const struct stub_area *area, uint64_t address, struct point points[2])
{
    uint64_t offset = address - area->start, table = area->start + area->points;
    struct point near[POINTS_AT_ONCE];
    uint32_t low = 0, high = area->point_count;
    while (high - low >= POINTS_AT_ONCE) {
        uint32_t middle = low + (high - low) / 2;
        if (!process_read(tid, table + middle * sizeof *near, near, sizeof *near))
            return false;
        if (near->stub <= offset)
            low = middle;
        else
            high = middle;
    }
    low -= low > 0;
    size_t count = high - low;
    if (!process_read(tid, table + low * sizeof *near, near, count * sizeof *near))
        return false;
    while (count && near[count - 1].stub > offset)
        count--;
    if (count) {
        points[0] = near[count - MIN(count, 2)];
        points[1] = near[count - 1];
    }
    return count;
}
