#include "source/step/space.h"

#include "patch/install.h"
#include "source/modules/selection.h"
#include "target/process.h"
#include "target/stepper.h"

void step_space_clear(struct step_space *space)
{
    vector_free(&space->areas);
    vector_free(&space->regions);
    map_free(&space->originals);
}

static void read_areas(struct step_space *space)
{
    uint64_t settings = space->agent + agent_header()->settings;
    uint32_t count = 0;
    process_read(space->tid, settings + offsetof(struct agent_settings, area_count), &count,
                 sizeof count);
    vector_resize(&space->areas, MIN(count, AGENT_MOST_AREAS));
    if (!process_read(space->tid, settings + offsetof(struct agent_settings, areas),
                      space->areas.items, space->areas.count * sizeof *space->areas.items))
        space->areas.count = 0;
}

static const struct stub_area *area_with_stub(const struct step_space *space, uint64_t address)
{
    vector_each (area, &space->areas)
        if (area->code_end && address - area->start < area->points)
            return area;
    return NULL;
}

bool step_space_is_patched(const struct step_space *space, uint64_t address)
{
    vector_each (area, &space->areas)
        if (address >= area->code_start && address < area->code_end)
            return true;
    return false;
}

static const struct step_region *known_region(const struct step_space *space, uint64_t address)
{
    vector_each (region, &space->regions)
        if (address >= region->start && address < region->end)
            return region;
    return NULL;
}

const struct step_region *step_space_region(struct step_space *space, uint64_t address)
{
    const struct step_region *known = known_region(space, address);
    struct found_mapping mapping;
    if (known || !process_mapping_at(space->tid, address, &mapping))
        return known;
    auto_close int fd = mapping.fd;
    struct step_region region = {
        .start = mapping.start, .end = mapping.end, .home = step_module_of(space->code, &mapping)};
    struct code_mapping code = {
        .start = mapping.start, .end = mapping.end, .file_offset = mapping.offset};
    if (region.home->module && !module_bias_in(region.home->module, &code, &region.bias)) {
        region.home = step_module_of(space->code, &(struct found_mapping){.fd = -1});
        region.bias = 0;
    }
    if (mapping.system_name)
        region.bias = mapping.start;
    vector_push(&space->regions, region);
    return vector_last(&space->regions);
}

enum step_ground step_space_ground(struct step_space *space, uint64_t address)
{
    if (address - space->agent < agent_header()->end)
        return GROUND_AGENT;
    /* Another thread may have loaded a library. */
    if (!area_with_stub(space, address) && !known_region(space, address))
        read_areas(space);
    if (area_with_stub(space, address))
        return GROUND_STUBS;
    return step_space_region(space, address) ? GROUND_PROGRAM : GROUND_NONE;
}

/* The table can have millions of points, so it is searched where it lies. */
static uint64_t search_points(int tid, const struct stub_area *area, uint64_t address)
{
    uint64_t offset = address - area->start, found = 0;
    for (uint32_t low = 0, high = area->point_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        struct point point;
        if (!process_read(tid, area->start + area->points + middle * sizeof point, &point,
                          sizeof point))
            return 0;
        if (point.stub == offset)
            found = area->code_start + point.original;
        if (point.stub <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return found;
}

uint64_t step_space_original(struct step_space *space, uint64_t address)
{
    const struct stub_area *area = area_with_stub(space, address);
    const uint64_t *known = map_find(&space->originals, address);
    if (known || !area)
        return known ? *known : 0;
    return *map_insert(&space->originals, address) = search_points(space->tid, area, address);
}
