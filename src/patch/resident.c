#include "patch/resident.h"

#include "agent/handlers.h"
#include "patch/bystanders.h"
#include "target/inspect.h"

#define RUN_MOST_BYTES (128 << 10)

static bool is_agent(uint8_t *code, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(agent_header()->clock_spots); i++) {
        uint32_t at = agent_header()->clock_spots[i].at;
        memcpy(code + at, agent_bytes + at, CLOCK_SPOT_SIZE);
    }
    return memcmp(code, agent_bytes, size) == 0;
}

void residents_find(int tid, resident_list *found)
{
    const struct agent_header *header = agent_header();
    size_t size = agent_bytes_end - agent_bytes;
    auto_free uint8_t *code = allocate(size, 1);
    auto_vector address_list ends = {0};
    process_anonymous_code_ends(tid, &ends);
    vector_each (end, &ends) {
        struct resident resident = {.agent = *end - header->settings};
        if (process_read(tid, resident.agent, code, size) && is_agent(code, size) &&
            process_read(tid, *end + offsetof(struct agent_settings, options), &resident.options,
                         sizeof resident.options) &&
            !resident.options.is_standalone)
            vector_push(found, resident);
    }
}

bool resident_with_cookie(int tid, uint64_t cookie, struct resident *resident)
{
    auto_vector resident_list found = {0};
    if (tid)
        residents_find(tid, &found);
    vector_each (candidate, &found) {
        *resident = *candidate;
        if (candidate->options.cookie == cookie)
            return true;
    }
    return false;
}

bool resident_is_there(int tid, const struct resident *resident)
{
    uint64_t cookie, settings = resident->agent + agent_header()->settings;
    return process_read(tid, settings + offsetof(struct agent_settings, options.cookie), &cookie,
                        sizeof cookie) &&
           cookie == resident->options.cookie;
}

bool resident_has_recorder(int tid, const struct resident *resident)
{
    uint32_t lock = 0;
    return resident->options.shared &&
           process_read(tid, resident->options.shared + offsetof(struct shared, recorder_lock),
                        &lock, sizeof lock) &&
           shared_memory_lock_is_held(lock);
}

bool resident_has_channel(const struct resident *resident, uint64_t address)
{
    return address - resident->options.shared < sizeof(struct shared) ||
           address - resident->agent < agent_header()->end;
}

struct handlers {
    uint64_t thunks;
    uint64_t table[MOST_HANDLERS];
    bool is_full;
};

static uint64_t wrap(void *context, uint64_t handler)
{
    struct handlers *handlers = context;
    for (uint64_t i = 0; i < MOST_HANDLERS; i++) {
        uint64_t thunk = handlers->thunks + i * HANDLER_THUNK_SIZE;
        if (!handlers->table[i])
            handlers->table[i] = handler;
        if (handlers->table[i] == handler || thunk == handler)
            return thunk;
    }
    handlers->is_full = true;
    return handler;
}

static uint64_t unwrap(void *context, uint64_t handler)
{
    const struct handlers *handlers = context;
    uint64_t index = (handler - handlers->thunks) / HANDLER_THUNK_SIZE;
    return index < MOST_HANDLERS ? handlers->table[index] : handler;
}

static struct error *change_handlers(struct tracee *thread, uint64_t agent,
                                     uint64_t (*change)(void *, uint64_t))
{
    uint64_t table_at = agent + agent_header()->handlers;
    struct handlers handlers = {.thunks = agent + agent_header()->thunks};
    struct error *err = tracee_read(thread, table_at, handlers.table, sizeof handlers.table);
    if (err)
        return err;
    err = held_change_handlers(thread, change, &handlers);
    struct error *unwritten = tracee_write(thread, table_at, handlers.table, sizeof handlers.table);
    if (err)
        error_free(unwritten);
    else if (!(err = unwritten) && handlers.is_full)
        err = error_new("it has had more than the limit of %d signal handlers", MOST_HANDLERS);
    return err;
}

struct error *resident_wrap_handlers(struct tracee *thread, uint64_t agent)
{
    return change_handlers(thread, agent, wrap);
}

static struct range stubs_of(const struct stub_area *area)
{
    return (struct range){area->start, area->code_end ? area->start + area->points : area->start};
}

static uint64_t end_of_page(const struct stub_area *area, const struct undo *undo)
{
    return ALIGN_UP(area->code_start + undo->address + MIN(undo->size, sizeof undo->bytes),
                    PAGE_BYTES);
}

/* In runs of pages, since the process is waiting. */
static struct error *undo_edits(struct tracee *thread, const struct stub_area *area)
{
    auto_free struct undo *table = reallocate(NULL, area->undo_count + 1, sizeof *table);
    auto_free uint8_t *bytes = reallocate(NULL, RUN_MOST_BYTES, 1);
    struct error *err =
        tracee_read(thread, area->start + area->undo, table, area->undo_count * sizeof *table);
    for (size_t first = 0, last; !err && first < area->undo_count; first = last) {
        uint64_t start = ALIGN_DOWN(area->code_start + table[first].address, PAGE_BYTES),
                 end = end_of_page(area, &table[first]);
        for (last = first + 1; last < area->undo_count; last++) {
            uint64_t address = area->code_start + table[last].address,
                     next_end = end_of_page(area, &table[last]);
            if (address < start || address >= end + PAGE_BYTES || next_end - start > RUN_MOST_BYTES)
                break;
            end = MAX(end, next_end);
        }
        err = tracee_read(thread, start, bytes, end - start);
        for (const struct undo *undo = table + first; undo < table + last; undo++)
            memcpy(bytes + (area->code_start + undo->address - start), undo->bytes,
                   MIN(undo->size, sizeof undo->bytes));
        err = err ? err : tracee_write(thread, start, bytes, end - start);
    }
    return err;
}

/* For stubs that keep no undo, as after a launch. */
static struct error *discard_edits(struct tracee *thread, const struct stub_area *area)
{
    code_mapping_list mappings = {0};
    struct error *err = NULL;
    process_code_mappings(tracee_id(thread), &mappings);
    vector_each (mapping, &mappings)
        if (!err && mapping->start < area->code_end && mapping->end > area->code_start)
            err = held_discard(thread, mapping->start, mapping->end - mapping->start);
    code_mappings_free(&mappings);
    return err;
}

/* Other threads leave the stubs in a moment, but this one may sleep there for days. */
static void leave_system_call(struct tracee *thread, const struct stub_area *area)
{
    uint64_t restart_pc = tracee_restart_pc(thread);
    if (!range_contains(stubs_of(area), restart_pc))
        return;
    auto_free struct point *points = allocate(area->point_count, sizeof *points);
    error_free(tracee_read(thread, area->start + area->points, points,
                           area->point_count * sizeof *points));
    for (size_t i = 0; i < area->point_count; i++)
        if (area->start + points[i].stub == restart_pc)
            tracee_set_pc(thread,
                          area->code_start + points[i].original + tracee_pc(thread) - restart_pc);
}

static struct error *restore_area(const tracee_list *threads, const struct stub_area *area,
                                  uint64_t entry)
{
    struct tracee *first = threads->items[0];
    struct error *err = NULL;
    if (!area->is_restored) {
        vector_each (thread, threads)
            if (range_contains((struct range){area->code_start, area->code_end},
                               tracee_pc(*thread)))
                bystander_leave_island(*thread, stubs_of(area));
        err = area->undo ? undo_edits(first, area) : discard_edits(first, area);
        if (!err)
            err = tracee_write(first, entry + offsetof(struct stub_area, is_restored),
                               &(uint32_t){true}, sizeof area->is_restored);
    }
    vector_each (thread, threads)
        if (!err && range_contains(stubs_of(area), tracee_pc(*thread)))
            leave_system_call(*thread, area);
    return err;
}

static bool is_ours(uint64_t agent, const area_list *areas, uint64_t pc)
{
    bool holds = pc - agent < agent_header()->settings;
    vector_each (area, areas)
        holds |= range_contains(stubs_of(area), pc);
    return holds;
}

static bool is_inside(const struct tracee *thread, uint64_t agent, const area_list *areas,
                      bool *is_in_handler)
{
    auto_vector saved_pc_list saved = {0};
    bool is_found = is_ours(agent, areas, tracee_pc(thread));
    tracee_find_saved_pcs(thread, &saved);
    vector_each (frame, &saved)
        is_found |= is_ours(agent, areas, frame->pc);
    *is_in_handler = saved.count;
    return is_found;
}

struct error *resident_withdraw(const tracee_list *threads, const struct resident *resident,
                                bool *is_idle)
{
    struct tracee *first = threads->items[0];
    auto_vector area_list areas = {0};
    struct error *err = install_set_recording(first, resident->agent, false);
    if (!err)
        err = install_read_areas(first, resident->agent, &areas);
    for (size_t i = 0; !err && i < areas.count; i++)
        if (areas.items[i].code_end)
            err = restore_area(threads, &areas.items[i], install_area_at(resident->agent, i));
    if (!err)
        err = change_handlers(first, resident->agent, unwrap);
    *is_idle = !err;
    vector_each (thread, threads) {
        uint64_t channel = held_thread_register(*thread);
        bool is_in_handler; /* and so it may be sent back into the stubs */
        if (err || is_inside(*thread, resident->agent, &areas, &is_in_handler))
            *is_idle = false;
        else if (!is_in_handler && resident_has_channel(resident, channel))
            tracee_set_thread_register(*thread, 0);
    }
    return err;
}

struct error *resident_clear(struct tracee *thread, const struct resident *resident)
{
    auto_vector area_list areas = {0};
    size_t shared_size = process_buffer_size(tracee_id(thread), resident->options.shared);
    struct error *err = install_read_areas(thread, resident->agent, &areas);
    if (!err)
        err = tracee_write(thread,
                           resident->agent + agent_header()->settings +
                               offsetof(struct agent_settings, area_count),
                           &(uint32_t){0}, sizeof(uint32_t));
    vector_each (area, &areas)
        if (!err && area->code_end)
            err = held_unmap(thread, area->start, area->size);
    return err || !shared_size ? err : held_unmap(thread, resident->options.shared, shared_size);
}
