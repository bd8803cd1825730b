#include "patch/resident.h"

#include "agent/handlers.h"
#include "target/inspect.h"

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

bool resident_is_recording(int tid, const struct resident *resident)
{
    uint32_t is_recording = 0;
    uint64_t settings = resident->agent + agent_header()->settings;
    process_read(tid, settings + offsetof(struct agent_settings, is_recording), &is_recording,
                 sizeof is_recording);
    return is_recording;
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

/* To discard a copy would leave zeroes. */
static struct error *bring_back_file(struct tracee *thread, const struct code_mapping *mapping)
{
    size_t size = mapping->end - mapping->start;
    if (!mapping->is_copy)
        return held_discard(thread, mapping->start, size);
    auto_close int fd = process_open_mapping(tracee_id(thread), mapping);
    auto_free uint8_t *bytes = allocate(size, 1);
    ssize_t got = pread(fd, bytes, size, (off_t)mapping->file_offset);
    return got < 0 ? error_from_errno("cannot read %s", mapping->path)
                   : tracee_write(thread, mapping->start, bytes, got);
}

/* For patches whose plan we don't have: those of a recorder that was killed. */
static struct error *discard_edits(const tracee_list *threads, const struct stub_area *area)
{
    struct tracee *first = threads->items[0];
    /* An island is about to be other code again. */
    vector_each (thread, threads) {
        uint8_t bytes[NEAR_JUMP_SIZE];
        uint64_t pc = tracee_pc(*thread);
        if (pc >= area->code_start && pc < area->code_end && !tracee_restart_pc(*thread) &&
            process_read(tracee_id(first), pc, bytes, sizeof bytes) &&
            bytes[0] == NEAR_JUMP_OPCODE &&
            area_has_stub(area, insn_target(bytes, sizeof bytes, pc)))
            tracee_set_pc(*thread, insn_target(bytes, sizeof bytes, pc));
    }
    code_mapping_list mappings = {0};
    struct error *err = NULL;
    process_code_mappings(tracee_id(first), &mappings);
    vector_each (mapping, &mappings)
        if (!err && mapping->start < area->code_end && mapping->end > area->code_start)
            err = bring_back_file(first, mapping);
    code_mappings_free(&mappings);
    return err;
}

/* A thread may sleep in the stubs for days, or go round in them. The point at a jump may be only
 * that of the way not taken. */
static void leave_stubs(struct tracee *thread, const struct stub_area *area)
{
    uint64_t pc = tracee_pc(thread), restart_pc = tracee_restart_pc(thread);
    uint64_t at = restart_pc ? restart_pc : pc,
             original = stub_original_at(tracee_id(thread), area, at);
    uint8_t opcode;
    /* It may have come through a door that is a call, which only its stub completes. */
    if (!restart_pc && tracee_has_shadow_stack(thread))
        return;
    if (original && process_read(tracee_id(thread), at, &opcode, 1) && opcode != NEAR_JUMP_OPCODE)
        tracee_set_pc(thread, original + pc - at);
}

struct error *resident_withdraw(const tracee_list *threads, const struct resident *resident,
                                bool *is_idle)
{
    struct tracee *first = threads->items[0];
    auto_vector area_list areas = {0};
    struct agent_options options = resident->options;
    options.is_left = true;
    struct error *err = install_set_recording(first, resident->agent, false);
    err = err ? err : install_options(first, resident->agent, &options);
    stub_areas_read(tracee_id(first), resident->agent, &areas);
    for (size_t i = 0; !err && i < areas.count; i++) {
        if (!area_is_current(&areas.items[i]))
            continue;
        err = areas.items[i].is_restored ? NULL : discard_edits(threads, &areas.items[i]);
        err = err ? err : area_set_use(first, resident->agent, i, true, true);
    }
    err = err ? err : change_handlers(first, resident->agent, unwrap);
    /* A handler may have put aside a context that is in the stubs, which need the register. */
    uint64_t handler = 0;
    err = err ? err
              : tracee_read(first, resident->agent + agent_header()->handlers, &handler,
                            sizeof handler);
    *is_idle = !err;
    for (size_t i = 0; !err && i < threads->count; i++) {
        struct tracee *thread = threads->items[i];
        const struct stub_area *area = stub_area_at(&areas, tracee_pc(thread));
        if (area)
            leave_stubs(thread, area);
        if (stub_area_at(&areas, tracee_pc(thread)) ||
            tracee_pc(thread) - resident->agent < agent_header()->settings)
            *is_idle = false;
        else if (!handler && resident_has_channel(resident, held_thread_register(thread)))
            tracee_set_thread_register(thread, 0);
    }
    return err;
}
