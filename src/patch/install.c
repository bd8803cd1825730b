#include "patch/install.h"

#include <errno.h>

#include "agent/blocks.h"
#include "os/debugger.h"
#include "os/process.h"

/* Edits are written in runs of pages, small enough to stay in the cache. */
#define RUN_MOST_PAGES 64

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

struct error *install_agent(struct tracee *tracee, const struct shared_memory *memory,
                            uint32_t slot, uint64_t cookie, bool has_loader, uint64_t *agent)
{
    const struct agent_header *header = agent_header();
    struct agent_options options = {.cookie = cookie, .has_loader = has_loader};
    *agent = 0;
    struct error *err = tracee_map(tracee, agent, header->end, PROTECT_CODE);
    uint64_t settings = *agent + header->settings;
    if (!err)
        err = tracee_protect(tracee, settings, header->end - header->settings, PROTECT_DATA);
    if (!err)
        err = tracee_write(tracee, *agent, agent_bytes, agent_bytes_end - agent_bytes);
    if (!err)
        err = tracee_map_shared(tracee, memory->fd, memory->size, settings, &options.shared);
    if (!err)
        err = tracee_write(tracee, settings + offsetof(struct agent_settings, options), &options,
                           sizeof options);
    if (!err)
        err = install_set_recording(tracee, *agent, true);
    if (err)
        return err;

    uint64_t self = options.shared + offsetof(struct shared, slots) + slot * sizeof(struct slot);
    memory->shared->slots[slot] = (struct slot){
        .shared = options.shared, .self = self, .trail = TRAIL_EMPTY, .tid = tracee_id(tracee)};
    tracee_set_thread_register(tracee, self);
    debugger_describe_agent(tracee, settings + offsetof(struct agent_settings, areas),
                            *agent + header->record, *agent + header->record_committed);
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

/* A run of pages with edits, as the image's addresses. */
typedef VECTOR(struct range) range_list;

static void find_runs(const struct image *image, const struct stubs *stubs, range_list *runs)
{
    uint64_t first_page = image->code_span.start / PAGE_BYTES;
    size_t pages = image->code_span.end / PAGE_BYTES - first_page + 1;
    auto_free bool *dirty = allocate(pages, sizeof *dirty);
    vector_each (edit, &stubs->edits) {
        uint64_t address = image->code_span.start + edit->address;
        dirty[address / PAGE_BYTES - first_page] = true;
        dirty[(address + edit->size - 1) / PAGE_BYTES - first_page] = true;
    }
    vector_each (segment, &image->segments) {
        uint64_t end = segment->address + segment->file_size;
        for (uint64_t at = segment->address; segment->executable && at < end;) {
            uint64_t next = MIN(ALIGN_DOWN(at, PAGE_BYTES) + PAGE_BYTES, end);
            struct range *last = runs->count ? vector_last(runs) : NULL;
            bool joins = last && last->end == at && at != segment->address &&
                         at - last->start < (uint64_t)RUN_MOST_PAGES * PAGE_BYTES;
            if (dirty[at / PAGE_BYTES - first_page] && joins)
                last->end = next;
            else if (dirty[at / PAGE_BYTES - first_page])
                vector_push(runs, (struct range){at, next});
            at = next;
        }
    }
}

/* A debugger, another hook or a newer file may be there. */
static struct error *check_unchanged(struct tracee *tracee, const struct image *image,
                                     uint64_t bias, const range_list *runs, uint8_t *scratch)
{
    vector_each (run, runs) {
        struct error *err = tracee_read(tracee, run->start + bias, scratch, run->end - run->start);
        if (err)
            return err;
        if (memcmp(scratch, image_at(image, run->start).at, run->end - run->start) != 0)
            return error_new("its code in memory differs from its file");
    }
    return NULL;
}

/* Edits are in order but for islands, which lie at most this far from their doors. */
#define EDIT_DISORDER (2 * (SHORT_JUMP_BACK + INSN_MOST_BYTES))

static struct error *write_edits(struct tracee *tracee, const struct image *image, uint64_t bias,
                                 const struct stubs *stubs, const range_list *runs,
                                 uint8_t *scratch)
{
    size_t first = 0;
    vector_each (run, runs) {
        int64_t start = (int64_t)(run->start - image->code_span.start),
                size = (int64_t)(run->end - run->start);
        memcpy(scratch, image_at(image, run->start).at, size);
        while (first < stubs->edits.count &&
               stubs->edits.items[first].address < start - EDIT_DISORDER)
            first++;
        for (size_t i = first; i < stubs->edits.count; i++) {
            const struct edit *edit = &stubs->edits.items[i];
            int64_t at = edit->address - start;
            if (at > size + EDIT_DISORDER)
                break;
            for (int64_t k = MAX(at, 0); k < MIN(at + edit->size, size); k++)
                scratch[k] = edit->bytes[k - at];
        }
        struct error *err = tracee_write(tracee, run->start + bias, scratch, size);
        if (err) {
            for (const struct range *done = runs->items; done <= run; done++)
                error_free(tracee_write(tracee, done->start + bias, image_at(image, done->start).at,
                                        done->end - done->start));
            return err;
        }
    }
    return NULL;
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

struct error *install_map_area(struct tracee *tracee, const struct stubs *stubs,
                               const struct stub_area *area)
{
    uint32_t first_stub = stubs->points.items[0].stub; /* after the jumps to the agent */
    uint64_t start = area->start;
    struct error *err = tracee_map(tracee, &start, area->size, PROTECT_CODE);
    if (!err)
        err = tracee_write(tracee, start, stubs->code.bytes.items, stubs->code.bytes.count);
    if (!err)
        err = tracee_write(tracee, start + area->points, stubs->points.items,
                           stubs->points.count * sizeof(struct point));
    if (!err)
        debugger_describe_stubs(tracee, start + first_stub, area->points - first_stub);
    return err;
}

static struct error *write_stubs(struct tracee *tracee, uint64_t agent, const struct image *image,
                                 uint64_t bias, uint32_t module, const struct stubs *stubs)
{
    struct stub_area area = install_area_of(stubs, image, bias, module);
    uint64_t entry;
    auto_vector range_list runs = {0};
    auto_free uint8_t *scratch = allocate(RUN_MOST_PAGES + 1, PAGE_BYTES);
    find_runs(image, stubs, &runs);
    struct error *err = check_unchanged(tracee, image, bias, &runs, scratch);
    if (!err)
        err = install_map_area(tracee, stubs, &area);
    if (!err)
        err = install_register_area(tracee, agent, &area, &entry);
    if (!err)
        err = tracee_begin_edits(tracee, area.code_start, area.code_end);
    if (!err)
        err = write_edits(tracee, image, bias, stubs, &runs, scratch);
    return err ? err : tracee_commit_edits(tracee);
}

struct routines agent_routines(uint64_t agent, bool is_guest)
{
    const struct agent_header *header = agent_header();
    uint64_t ignore = agent + header->ignore;
    if (is_guest)
        return (struct routines){
            ignore, agent + header->ignore_syscall, ignore, ignore, ignore, ignore, ignore, ignore};
    return (struct routines){agent + header->record,  agent + header->syscall,
                             agent + header->started, agent + header->switched,
                             agent + header->payload, agent + header->trail,
                             agent + header->count,   agent + header->count_slowly};
}

struct error *install_find_room(struct tracee *tracee, const struct image *image, uint64_t bias,
                                size_t size, uint64_t *address)
{
    return process_find_room(tracee_id(tracee), ALIGN_DOWN(image->span.start + bias, PAGE_BYTES),
                             image->span.end + bias, ALIGN_UP(size, PAGE_BYTES), NEAR_JUMP_REACH,
                             address);
}

struct error *install_stubs(struct tracee *tracee, uint64_t agent, const struct image *image,
                            const struct plan *plan, struct stub_request request, uint32_t module)
{
    request.routines = agent_routines(agent, false);
    size_t room = stubs_size_bound(plan, &request);
    for (unsigned tries = 1; room; tries++) {
        struct stubs stubs = {0};
        struct error *err = install_find_room(tracee, image, request.bias, room, &request.address);
        if (!err)
            err = stubs_build(plan, image, &request, &stubs);
        if (!err)
            err = write_stubs(tracee, agent, image, request.bias, module, &stubs);
        stubs_free(&stubs);
        if (!err || err->number != EEXIST || tries == INSTALL_MOST_TRIES)
            return err;
        error_free(err);
    }
    return NULL;
}

/* A thread that has taken a short jump stands on an island, which is about to be other code again.
 */
static void step_off_island(struct tracee *thread, struct range stubs)
{
    uint8_t bytes[NEAR_JUMP_SIZE] = {0};
    uint64_t pc = tracee_pc(thread);
    error_free(tracee_read(thread, pc, bytes, sizeof bytes));
    if (bytes[0] == NEAR_JUMP_OPCODE && range_holds(stubs, insn_target(bytes, sizeof bytes, pc)))
        tracee_set_pc(thread, insn_target(bytes, sizeof bytes, pc));
}

struct error *uninstall_stubs(struct tracee *tracee, const struct image *image, uint64_t bias,
                              struct range stubs)
{
    tracee_list others = {0};
    struct error *err = tracee_stop_others(tracee, &others);
    vector_each (other, &others)
        step_off_island(*other, stubs);
    vector_each (segment, &image->segments)
        if (!err && segment->executable && !segment->writable)
            err = tracee_write(tracee, segment->address + bias, image->bytes + segment->file_offset,
                               segment->file_size);
    vector_each (other, &others)
        tracee_release(*other);
    vector_free(&others);
    return err;
}
