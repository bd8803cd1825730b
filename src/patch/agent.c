#include "patch/agent.h"

#include "agent/blocks.h"
#include "agent/counters.h"
#include "isa/clock.h"
#include "target/confinement.h"
#include "target/debugger.h"

/* Reading this many takes about as long as reading one. */
#define POINTS_AT_ONCE 256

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

static struct error *write_coarse_clock(struct tracee *tracee, uint64_t agent)
{
    const struct agent_header *header = agent_header();
    struct error *err = NULL;
    for (size_t i = 0; !err && i < COUNT_OF(header->clock_spots); i++)
        err = tracee_write(tracee, agent + header->clock_spots[i].at,
                           agent_bytes + header->clock_spots[i].coarse, CLOCK_SPOT_SIZE);
    return err;
}

struct error *install_agent_code(struct tracee *tracee, bool has_coarse_clock, uint64_t *agent)
{
    const struct agent_header *header = agent_header();
    *agent = 0;
    struct error *err = tracee_map(tracee, agent, header->end, PROTECT_CODE);
    if (!err)
        err = tracee_protect(tracee, *agent + header->settings, header->end - header->settings,
                             PROTECT_DATA);
    if (!err)
        err = tracee_write(tracee, *agent, agent_bytes, agent_bytes_end - agent_bytes);
    return err || !has_coarse_clock ? err : write_coarse_clock(tracee, *agent);
}

struct error *install_without_counter(const tracee_list *threads, struct shared *shared,
                                      uint64_t agent)
{
    const struct agent_header *header = agent_header();
    struct error *err = NULL;
    vector_each (thread, threads) {
        for (size_t i = 0; !err && i < COUNT_OF(header->clock_spots); i++) {
            if (tracee_pc(*thread) - (agent + header->clock_spots[i].at) >= CLOCK_SPOT_SIZE)
                continue;
            tracee_set_pc(*thread, agent + header->clock_spots[i].restart);
            err = tracee_commit_edits(*thread);
        }
    }
    shared->coarse_cycles = cycles_now();
    shared->some_lack_counter = true;
    struct agent_options options;
    uint64_t options_at = agent + header->settings + offsetof(struct agent_settings, options);
    err = err ? err : tracee_read(threads->items[0], options_at, &options, sizeof options);
    err = err ? err : write_coarse_clock(threads->items[0], agent);
    options.has_coarse_clock = options.lacks_counter = true;
    return err ? err : install_options(threads->items[0], agent, &options);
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
    shared->channels[channel] =
        (struct channel){.shared = shared_at,
                         .self = self,
                         .block_log = BLOCK_LOG_EMPTY,
                         .is_unasked = true,
                         .tid = tracee_id(tracee),
                         .confinement = tracee_copy_confinement(tracee, &shared->filters)};
    channel_start_counting(shared, &shared->channels[channel]);
    shared_channel_identify(shared, channel, tracee_id(tracee));
    tracee_set_thread_register(tracee, self);
}

struct error *install_agent(struct tracee *tracee, const struct shared_memory *memory,
                            uint32_t channel, uint64_t cookie, bool has_loader, uint64_t *agent)
{
    struct agent_options options = {
        .cookie = cookie, .first_stack = tracee_stack_pointer(tracee), .has_loader = has_loader};
    options.has_coarse_clock = memory->shared->has_coarse_clock;
    struct error *err = install_agent_code(tracee, options.has_coarse_clock, agent);
    options.shared_size = memory->size;
    if (!err)
        err = tracee_map_shared(tracee, memory->fd, memory->size, &options.shared);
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

static uint64_t area_at(uint64_t agent, size_t index)
{
    return agent + agent_header()->settings + offsetof(struct agent_settings, areas) +
           index * sizeof(struct stub_area);
}

bool stub_areas_read(int tid, uint64_t agent, area_list *areas)
{
    uint32_t count = 0;
    if (!process_read(tid, area_count_at(agent), &count, sizeof count))
        return false;
    vector_resize(areas, MIN(count, AGENT_MOST_AREAS));
    if (process_read(tid, area_at(agent, 0), areas->items, areas->count * sizeof *areas->items))
        return true;
    areas->count = 0;
    return false;
}

struct error *area_register(struct tracee *tracee, uint64_t agent, size_t index, size_t count,
                            const struct stub_area *area)
{
    /* Other threads read the list meanwhile, so the field that says that it is in use comes last.
     */
    uint64_t entry = area_at(agent, index), code_end = area->code_end;
    struct stub_area unused = *area;
    unused.code_end = 0;
    struct error *err = tracee_write(tracee, entry, &unused, sizeof unused);
    if (!err)
        err = tracee_write(tracee, entry + offsetof(struct stub_area, code_end), &code_end,
                           sizeof code_end);
    return err ? err
               : tracee_write(tracee, area_count_at(agent), &(uint32_t){count}, sizeof(uint32_t));
}

struct error *area_set_use(struct tracee *tracee, uint64_t agent, size_t index, bool is_restored,
                           bool is_superseded)
{
    const uint32_t fields[] = {is_restored, is_superseded};
    _Static_assert(offsetof(struct stub_area, is_superseded) ==
                       offsetof(struct stub_area, is_restored) + sizeof *fields,
                   "they are written together");
    return tracee_write(tracee, area_at(agent, index) + offsetof(struct stub_area, is_restored),
                        fields, sizeof fields);
}

const struct stub_area *stub_area_at(const area_list *areas, uint64_t address)
{
    vector_each (area, areas)
        if (area_has_stub(area, address))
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

uint64_t stub_original_at(int tid, const struct stub_area *area, uint64_t address)
{
    struct point points[2];
    return stub_points_at(tid, area, address, points) && points[1].stub == address - area->start
               ? area->code_start + points[1].original
               : 0;
}

struct routines agent_routines(uint64_t agent, bool is_standalone)
{
    const struct agent_header *header = agent_header();
    uint64_t ignore = agent + header->ignore;
    if (is_standalone)
        return (struct routines){.record = ignore,
                                 .syscall = agent + header->ignore_syscall,
                                 .started = ignore,
                                 .stack_change = ignore,
                                 .payload = ignore,
                                 .block_log = ignore,
                                 .count = ignore,
                                 .call = ignore,
                                 .leave = ignore,
                                 .jump = ignore,
                                 .watched_jump = ignore,
                                 .untimed = ignore,
                                 .hook = agent + header->standalone_hook};
    const struct restartable *own = header->restartables;
    return (struct routines){.record = agent + own[ROUTINE_RECORD].start,
                             .syscall = agent + header->syscall,
                             .started = agent + header->started,
                             .stack_change = agent + header->stack_change,
                             .payload = agent + header->payload,
                             .block_log = agent + own[ROUTINE_BLOCK_LOG].start,
                             .count = agent + own[ROUTINE_COUNT].start,
                             .call = agent + own[ROUTINE_CALL].start,
                             .leave = agent + own[ROUTINE_LEAVE].start,
                             .jump = agent + own[ROUTINE_JUMP].start,
                             .watched_jump = agent + own[ROUTINE_WATCHED_JUMP].start,
                             .untimed = agent + own[ROUTINE_UNTIMED].start,
                             .hook = agent + header->hook};
}
