#include "patch/install.h"

#include <errno.h>

#include "agent/blocks.h"
#include "patch/bystanders.h"
#include "patch/edits.h"
#include "target/debugger.h"

/* Such a module's file is the very one that was mapped, and its pages are known to be the file's
 * sooner than they are compared. Only the loader, which is smaller, is opened by its path. */
#define UNCOMPARED_LEAST_BYTES (1 << 20)

const struct agent_header *agent_header(void)
{
    return (const struct agent_header *)agent_bytes;
}

struct error *install_set_recording(struct tracee *tracee, uint64_t agent, bool is_recording)
{
    uint32_t value = is_recording;
    return tracee_write(
        tracee, agent + agent_header()->settings + offsetof(struct agent_settings, is_recording),
        &value, sizeof value);
}

struct error *install_agent_code(struct tracee *tracee, uint64_t *agent)
{
    const struct agent_header *header = agent_header();
    *agent = 0;
    struct error *err = tracee_map(tracee, agent, header->end, PROTECT_CODE);
    if (!err)
        err = tracee_protect(tracee, *agent + header->settings, header->end - header->settings,
                             PROTECT_DATA);
    return err ? err : tracee_write(tracee, *agent, agent_bytes, agent_bytes_end - agent_bytes);
}

struct error *install_clock(struct tracee *tracee, uint64_t agent, bool is_coarse)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < COUNT_OF(agent_header()->clock_spots); i++) {
        const struct clock_spot *spot = &agent_header()->clock_spots[i];
        err = tracee_write(tracee, agent + spot->at,
                           agent_bytes + (is_coarse ? spot->coarse : spot->exact), CLOCK_SPOT_SIZE);
    }
    return err;
}

struct error *install_options(struct tracee *tracee, uint64_t agent,
                              const struct agent_options *options)
{
    return tracee_write(tracee,
                        agent + agent_header()->settings + offsetof(struct agent_settings, options),
                        options, sizeof *options);
}

void install_channel(struct tracee *tracee, struct shared *shared, uint64_t shared_at,
                     uint32_t channel)
{
    uint64_t self =
        shared_at + offsetof(struct shared, channels) + channel * sizeof(struct channel);
    shared->channels[channel] = (struct channel){
        .shared = shared_at, .self = self, .block_log = BLOCK_LOG_EMPTY, .tid = tracee_id(tracee)};
    shared_channel_identify(shared, channel, tracee_id(tracee));
    tracee_set_thread_register(tracee, self);
}

struct error *install_agent(struct tracee *tracee, const struct shared_memory *memory,
                            uint32_t channel, uint64_t cookie, bool has_loader, uint64_t *agent)
{
    const struct agent_header *header = agent_header();
    struct agent_options options = {
        .cookie = cookie, .first_stack = tracee_stack_pointer(tracee), .has_loader = has_loader};
    struct error *err = install_agent_code(tracee, agent);
    uint64_t settings = *agent + header->settings;
    if (!err)
        err = tracee_map_shared(tracee, memory->fd, memory->size, settings, &options.shared);
    if (!err && memory->shared->has_coarse_clock)
        err = install_clock(tracee, *agent, true);
    if (!err)
        err = install_options(tracee, *agent, &options);
    if (!err)
        err = install_set_recording(tracee, *agent, true);
    if (err)
        return err;
    install_channel(tracee, memory->shared, options.shared, channel);
    debugger_describe_agent(tracee, *agent);
    return NULL;
}

static uint64_t area_count_at(uint64_t agent)
{
    return agent + agent_header()->settings + offsetof(struct agent_settings, area_count);
}

uint64_t install_area_at(uint64_t agent, size_t index)
{
    return agent + agent_header()->settings + offsetof(struct agent_settings, areas) +
           index * sizeof(struct stub_area);
}

struct error *install_read_areas(struct tracee *tracee, uint64_t agent, area_list *areas)
{
    uint32_t count = 0;
    struct error *err = tracee_read(tracee, area_count_at(agent), &count, sizeof count);
    vector_resize(areas, MIN(count, AGENT_MOST_AREAS));
    return err ? err
               : tracee_read(tracee, install_area_at(agent, 0), areas->items,
                             areas->count * sizeof *areas->items);
}

struct error *install_register_area(struct tracee *tracee, uint64_t agent,
                                    const struct stub_area *area, uint64_t *entry)
{
    auto_vector area_list areas = {0};
    struct error *err = install_read_areas(tracee, agent, &areas);
    if (err)
        return err;
    /* Code that was mapped over, and not unmapped, has left its entry behind. A switchboard is for
     * code that runs, whose older stubs stay in use. */
    uint32_t count = areas.count, index = 0;
    while (index < count && areas.items[index].code_end &&
           (area->hooks || areas.items[index].code_start != area->code_start))
        index++;
    if (index == AGENT_MOST_AREAS)
        return error_new("the process has more than the limit of %d modules", AGENT_MOST_AREAS);

    /* Other threads read the table meanwhile, so the field that says that it is in use comes last.
     */
    uint64_t entry_at = *entry = install_area_at(agent, index), code_end = area->code_end;
    struct stub_area unused = *area;
    unused.code_end = 0;
    count = MAX(count, index + 1);
    err = tracee_write(tracee, entry_at, &unused, sizeof unused);
    if (!err)
        err = tracee_write(tracee, entry_at + offsetof(struct stub_area, code_end), &code_end,
                           sizeof code_end);
    return err ? err : tracee_write(tracee, area_count_at(agent), &count, sizeof count);
}

struct stub_area install_area_of(const struct stubs *stubs, const struct image *image,
                                 uint64_t bias, uint32_t module)
{
    struct stub_area area = {.module = module,
                             .code_start = image->code_span.start + bias,
                             .code_end = image->code_span.end + bias,
                             .start = stubs->code.address,
                             .points = ALIGN_UP(stubs->code.bytes.count, sizeof(struct point)),
                             .point_count = stubs->points.count};
    area.size = ALIGN_UP(area.points + stubs->points.count * sizeof(struct point), PAGE_BYTES);
    return area;
}

void install_make_room_for_undo(struct stub_area *area, const struct stubs *stubs)
{
    area->undo = area->points + area->point_count * sizeof(struct point);
    area->undo_count = stubs->edits.count;
    area->size = ALIGN_UP(area->undo + area->undo_count * sizeof(struct undo), PAGE_BYTES);
}

static size_t undo_bound(const struct plan *plan)
{
    return 2 * plan->moves.count * sizeof(struct undo); /* a door and its island */
}

struct error *install_write_undo(struct tracee *tracee, const struct image *image,
                                 const struct plan *plan, const struct stubs *stubs,
                                 const struct stub_area *area)
{
    auto_free struct undo *table = allocate_dense(area->undo_count, sizeof *table);
    for (size_t i = 0; i < area->undo_count; i++) {
        const struct edit *edit = &stubs->edits.items[i];
        table[i] =
            (struct undo){edit->address, plan->moves.items[edit->move].group, edit->size, {0}};
        memcpy(table[i].bytes, image_at(image, image->code_span.start + edit->address).at,
               edit->size);
    }
    return tracee_write(tracee, area->start + area->undo, table, area->undo_count * sizeof *table);
}

struct error *install_write_area(struct tracee *tracee, const struct stubs *stubs,
                                 const struct stub_area *area)
{
    struct error *err =
        tracee_write(tracee, area->start, stubs->code.bytes.items, stubs->code.bytes.count);
    return err ? err
               : tracee_write(tracee, area->start + area->points, stubs->points.items,
                              stubs->points.count * sizeof(struct point));
}

struct error *install_map_area(struct tracee *tracee, const struct stubs *stubs,
                               const struct stub_area *area)
{
    uint32_t first_stub = stubs->points.items[0].stub; /* after the jumps to the agent */
    uint64_t start = area->start;
    struct error *err = tracee_map(tracee, &start, area->size, PROTECT_CODE);
    if (!err)
        err = install_write_area(tracee, stubs, area);
    if (!err)
        debugger_describe_stubs(tracee, start + first_stub, area->points - first_stub);
    return err;
}

static struct error *write_stubs(struct tracee *tracee, uint64_t agent,
                                 const struct installation *what, const struct stubs *stubs)
{
    uint64_t bias = what->request.bias, entry;
    struct stub_area area = install_area_of(stubs, what->image, bias, what->module);
    if (what->keeps_undo)
        install_make_room_for_undo(&area, stubs);
    bool is_as_in_file = area.code_end - area.code_start >= UNCOMPARED_LEAST_BYTES &&
                         !tracee_has_own_pages(tracee, area.code_start, area.code_end);
    struct error *err =
        is_as_in_file ? NULL : edits_check(tracee, what->image, bias, stubs, ON_MANY_THREADS);
    if (!err)
        err = install_map_area(tracee, stubs, &area);
    if (!err && what->keeps_undo)
        err = install_write_undo(tracee, what->image, what->plan, stubs, &area);
    if (!err)
        err = install_register_area(tracee, agent, &area, &entry);
    if (!err)
        err = tracee_begin_edits(tracee, area.code_start, area.code_end);
    if (!err)
        err = edits_write(tracee, what->image, bias, stubs, ON_MANY_THREADS);
    return err ? err : tracee_commit_edits(tracee);
}

struct routines agent_routines(uint64_t agent, bool is_standalone)
{
    const struct agent_header *header = agent_header();
    uint64_t ignore = agent + header->ignore;
    if (is_standalone)
        return (struct routines){
            ignore, agent + header->ignore_syscall, ignore, ignore, ignore, ignore, ignore, ignore,
            ignore};
    return (struct routines){
        agent + header->record,   agent + header->syscall,      agent + header->started,
        agent + header->switched, agent + header->payload,      agent + header->block_log,
        agent + header->count,    agent + header->count_slowly, agent + header->untimed};
}

struct error *install_take_room(struct rooms *rooms, const struct image *image, uint64_t bias,
                                size_t size, uint64_t *address)
{
    return rooms_take(rooms, ALIGN_DOWN(image->span.start + bias, PAGE_BYTES),
                      image->span.end + bias, ALIGN_UP(size, PAGE_BYTES), NEAR_JUMP_REACH, address);
}

struct error *install_find_room(struct tracee *tracee, const struct image *image, uint64_t bias,
                                size_t size, uint64_t *address)
{
    struct rooms *rooms = rooms_open(tracee_id(tracee));
    struct error *err = install_take_room(rooms, image, bias, size, address);
    rooms_close(rooms);
    return err;
}

size_t install_size_bound(const struct installation *what)
{
    size_t size = stubs_size_bound(what->plan, &what->request);
    return size + (size && what->keeps_undo ? undo_bound(what->plan) : 0);
}

struct error *install_stubs(struct tracee *tracee, uint64_t agent, struct installation what)
{
    struct stub_request *request = &what.request;
    request->routines = agent_routines(agent, false);
    size_t room = install_size_bound(&what);
    for (unsigned tries = 1; room; tries++) {
        struct stubs stubs = {0};
        struct error *err =
            install_find_room(tracee, what.image, request->bias, room, &request->address);
        if (!err)
            err = stubs_build(what.plan, what.image, request, &stubs);
        if (!err)
            err = write_stubs(tracee, agent, &what, &stubs);
        stubs_free(&stubs);
        if (!err || err->number != EEXIST || tries == INSTALL_MOST_TRIES)
            return err;
        error_free(err);
    }
    return NULL;
}

struct error *uninstall_stubs(struct tracee *tracee, const struct image *image, uint64_t bias,
                              struct range stubs)
{
    tracee_list others = {0};
    struct error *err = tracee_stop_others(tracee, &others);
    vector_each (other, &others)
        bystander_leave_island(*other, stubs);
    vector_each (segment, &image->segments)
        if (!err && segment->executable && !segment->writable)
            err = tracee_write(tracee, segment->address + bias, image->bytes + segment->file_offset,
                               segment->file_size);
    vector_each (other, &others)
        tracee_release(*other);
    vector_free(&others);
    return err;
}
