#include "source/samples/space.h"

#include "isa/decode.h"
#include "source/modules/selection.h"
#include "sys/clock.h"
#include "sys/program.h"

/* A look takes up to a millisecond, and a broken stack may ask for one in each sample. */
#define AFTER_A_MISS_NS 20000000

static bool overlap(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end;
}

static void forget(struct sampled_space *space, struct range range)
{
    for (size_t i = space->regions.count; i--;)
        if (overlap(space->regions.items[i].range, range))
            space->regions.items[i] = vector_pop(&space->regions);
    for (size_t i = space->areas.count; i--;) {
        const struct stub_area *area = &space->areas.items[i];
        if (overlap((struct range){area->start, area->start + area->points}, range))
            memmove(&space->areas.items[i], &vector_pop(&space->areas), sizeof *area);
    }
}

void space_add(struct sampled_space *space, struct sampled_code *code,
               const struct placed_code *placed)
{
    const struct placement *placement = &placed->placement;
    struct range span = placement->module->image.code_span;
    span = (struct range){span.start + placement->bias, span.end + placement->bias};
    space->agent = placement->agent;
    forget(space, span);
    vector_push(&space->regions, (struct sampled_region){span, placement->bias,
                                                         sampled_file_of(code, placement->module)});
    /* An attach places the program first. */
    if (space->regions.count == 1 && program_is_only_loader(placement->module->image.soname))
        space->loader = space->regions.items->file;
    vector_each (area, &placed->areas) {
        forget(space, (struct range){area->start, area->start + area->points});
        vector_append(&space->areas, area, 1);
    }
}

void space_copy(struct sampled_space *copy, const struct sampled_space *space)
{
    copy->agent = space->agent;
    vector_append(&copy->regions, space->regions.items, space->regions.count);
    vector_append(&copy->areas, space->areas.items, space->areas.count);
}

void space_free(struct sampled_space *space)
{
    vector_free(&space->regions);
    vector_free(&space->areas);
}

/* The one that is found moves to the front, as a process may have hundreds. */
static const struct sampled_region *known_region(struct sampled_space *space, uint64_t address)
{
    vector_each (region, &space->regions) {
        if (!range_contains(region->range, address))
            continue;
        struct sampled_region found = *region;
        *region = space->regions.items[0];
        space->regions.items[0] = found;
        return space->regions.items;
    }
    return NULL;
}

static struct sampled_region region_of(struct sampled_code *code,
                                       const struct found_mapping *mapping)
{
    struct sampled_region region = {{mapping->start, mapping->end}, mapping->start, NULL};
    struct code_mapping mapped = {mapping->start, mapping->end, .file_offset = mapping->offset};
    if (mapping->system_name)
        region.file = sampled_file_of_system(code, mapping->system_name);
    else if (!(region.file = sampled_file_open(code, mapping->fd)) ||
             !module_bias_in(region.file->module, &mapped, &region.bias))
        region.file = sampled_file_named(code, "[generated]");
    return region;
}

static void look_at_process(struct sampled_space *space, struct sampled_code *code, int tid,
                            uint64_t address)
{
    if (space->missed_ns && monotonic_ns() - space->missed_ns < AFTER_A_MISS_NS)
        return;
    if (space->agent)
        stub_areas_read(tid, space->agent, &space->areas);
    if (stub_area_at(&space->areas, address))
        return;
    struct found_mapping mapping;
    if (process_mapping_at(tid, address, &mapping))
        vector_push(&space->regions, region_of(code, &mapping));
    else
        space->missed_ns = monotonic_ns();
    close_indirect(&mapping.fd);
}

/* An interrupt waits for the instruction that is taking time, and shows the next. So the time is
 * the program's just where a moved instruction has run on into this place. */
static bool follows_moved(const struct point points[2], uint64_t offset)
{
    uint32_t size = points[1].original - points[0].original;
    return points[1].stub == offset && !points[0].is_probe && !points[0].is_aside && size &&
           size <= INSN_MOST_BYTES &&
           (uint32_t)(points[1].stub - points[0].stub) - size < NEAR_JUMP_SIZE;
}

/* Such an instruction is shown itself. Probes have none. */
static bool is_in_repeat(int tid, uint64_t address)
{
    uint8_t bytes[INSN_MOST_BYTES];
    return process_read(tid, address, bytes, sizeof bytes) &&
           idiom_repeats((struct insn_bytes){bytes, sizeof bytes});
}

/* The program's address for one in the stubs, or 0 in a probe. */
static uint64_t original_of(const struct stub_area *area, struct map *moved, int tid,
                            uint64_t address)
{
    uint64_t offset = address - area->start;
    /* Areas of one module and one size have one layout. */
    uint64_t key = ((uint64_t)area->module << 32 | area->points) * HASH_SPREAD + offset;
    const uint64_t *known = map_find(moved, key % UINT64_MAX);
    struct point points[2];
    if (!known && stub_points_at(tid, area, address, points)) {
        uint64_t *added = map_insert(moved, key % UINT64_MAX);
        *added =
            follows_moved(points, offset) || is_in_repeat(tid, address) ? points[1].original : 0;
        known = added;
    }
    return known && *known ? area->code_start + *known : 0;
}

struct code_place space_find(struct sampled_space *space, struct sampled_code *code, int tid,
                             uint64_t address)
{
    if (space->agent && address - space->agent < agent_header()->end)
        return (struct code_place){0};
    const struct sampled_region *region = known_region(space, address);
    if (!region && !stub_area_at(&space->areas, address))
        look_at_process(space, code, tid, address);
    const struct stub_area *area = region ? NULL : stub_area_at(&space->areas, address);
    if (area && !(address = original_of(area, &code->moved, tid, address)))
        return (struct code_place){0};
    region = region ? region : known_region(space, address);
    return region ? (struct code_place){region->file, address - region->bias}
                  : (struct code_place){sampled_file_named(code, "[unknown]"), 0};
}
