#include "record/control/joining.h"

#include <errno.h>

#include "isa/clock.h"
#include "patch/bystanders.h"
#include "patch/edits.h"
#include "source/modules/selection.h"
#include "sys/clock.h"

/* A thread that is seen in an earlier recorder's stubs leaves them as soon as it gets a processor.
 */
#define MOST_IDLE_TRIES 50
#define IDLE_NAP_US 1000

/* The agent must see its system calls. Any other module can be left out. */
static struct error *leave_out(struct joining *joining, const char *path, bool is_needed,
                               struct error *err)
{
    if (is_needed)
        return error_wrap(err, "%s", path);
    notes_add_untraced(joining->supervisor->modules->notes, err, "%s", path);
    return NULL;
}

/* V8 maps a part of its own code a second time. */
static bool starts_code(const struct image *image, const struct code_mapping *mapping)
{
    vector_each (segment, &image->segments)
        if (segment->executable &&
            ALIGN_DOWN(segment->file_offset, PAGE_BYTES) == mapping->file_offset)
            return true;
    return false;
}

static struct error *add_module(struct joining *joining, const struct code_mapping *mapping)
{
    struct running_module placed = {.fd = process_open_mapping(joining->tid, mapping)};
    struct error *err = modules_get(joining->supervisor->modules, joining->tid, placed.fd,
                                    mapping->is_program, &placed.module);
    bool is_new = !err && starts_code(&placed.module->image, mapping) &&
                  module_bias_in(placed.module, mapping, &placed.bias);
    vector_each (known, &joining->modules)
        is_new &= known->module != placed.module || known->bias != placed.bias;
    if (is_new)
        vector_push(&joining->modules, placed);
    else
        close_indirect(&placed.fd);
    if (!err)
        return module_check_traceable(placed.module);
    if (placed.fd < 0)
        err = error_hint(err, "a file that was deleted or replaced can be read with sudo");
    return leave_out(joining, mapping->path,
                     mapping->is_program || module_is_runtime(mapping->path, ""), err);
}

struct error *joining_plan(struct joining *joining)
{
    residents_find(joining->tid, &joining->residents);
    vector_each (resident, &joining->residents)
        if (resident_has_recorder(joining->tid, resident))
            return error_hint(error_new("another fluoro is recording it"),
                              "let that one finish first");
    code_mapping_list mappings = {0};
    struct startup startup;
    process_code_mappings(joining->tid, &mappings);
    struct error *err = process_startup(joining->tid, &startup);
    close_indirect(&startup.program_fd);
    close_indirect(&startup.loader_fd);
    size_t loader =
        startup.loader_bias ? vector_lower_bound(&mappings, start, startup.loader_bias) : SIZE_MAX;
    joining->ours.options.has_loader = loader < mappings.count;
    if (!err && loader < mappings.count)
        err = add_module(joining, &mappings.items[loader]);
    vector_each (mapping, &mappings)
        if (!err && mapping->is_program)
            err = add_module(joining, mapping);
    vector_each (mapping, &mappings)
        if (!err)
            err = add_module(joining, mapping);
    code_mappings_free(&mappings);
    joining->stubs = allocate(joining->modules.count, sizeof *joining->stubs);
    return err;
}

struct hold {
    struct joining *joining;
    size_t most_threads;
    struct error *(*work)(struct joining *joining, const tracee_list *threads);
};

static struct error *hold_and_work(void *context)
{
    const struct hold *hold = context;
    tracee_list threads = {0};
    uint64_t start = monotonic_ns();
    struct error *err = held_stop(hold->joining->pid, hold->most_threads, &threads);
    if (!err)
        err = hold->work(hold->joining, &threads);
    held_release(&threads);
    hold->joining->paused_ns += monotonic_ns() - start;
    return err;
}

static struct error *while_held(struct joining *joining, size_t most_threads,
                                struct error *(*work)(struct joining *, const tracee_list *))
{
    return held_shielded(hold_and_work, &(struct hold){joining, most_threads, work});
}

static struct error *reclaim(struct joining *joining, const tracee_list *threads)
{
    struct error *err = NULL;
    vector_each (resident, &joining->residents) {
        bool is_idle = false;
        err = err ? err : resident_withdraw(threads, resident, &is_idle);
        if (!is_idle)
            continue;
        joining->ours.agent = resident->agent;
        err = resident_clear(threads->items[0], resident);
    }
    return err;
}

static struct installation installation_of(const struct joining *joining, size_t index)
{
    const struct running_module *placed = &joining->modules.items[index];
    return supervisor_installation(joining->supervisor, placed->module, placed->bias);
}

static struct error *give_up_on(struct joining *joining, size_t index, struct error *err)
{
    const struct module *module = joining->modules.items[index].module;
    joining->stubs[index].room = 0;
    return leave_out(joining, module->path, module_watches_syscalls(module), err);
}

static struct error *find_rooms(struct joining *joining)
{
    struct rooms *rooms = rooms_open(joining->tid);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < joining->modules.count; i++) {
        struct joined_stubs *joined = &joining->stubs[i];
        struct installation what = installation_of(joining, i);
        joined->room = ALIGN_UP(install_size_bound(&what), PAGE_BYTES);
        if (joined->room && !joined->is_mapped &&
            (err = install_take_room(rooms, what.image, what.request.bias, joined->room,
                                     &joined->address)))
            err = give_up_on(joining, i, err);
    }
    rooms_close(rooms);
    return err;
}

static struct error *map_all(struct joining *joining, const tracee_list *threads)
{
    struct tracee *thread = threads->items[0];
    struct error *err = NULL;
    for (size_t i = 0; !err && i < joining->modules.count; i++) {
        struct joined_stubs *joined = &joining->stubs[i];
        if (joined->room && !joined->is_mapped)
            joined->is_mapped =
                !(err = tracee_map(thread, &joined->address, joined->room, PROTECT_CODE));
    }
    if (!err && !joining->ours.agent)
        err = install_agent_code(thread, &joining->ours.agent);
    if (!err)
        err = held_share_memory(thread, sizeof(struct shared) + joining->extra_memory,
                                &joining->ours.options.shared, &joining->memory_fd);
    /* So that the next attach finds all this, even if we get no further. */
    for (size_t i = 0; !err && i < joining->modules.count; i++) {
        struct joined_stubs *joined = &joining->stubs[i];
        const struct image *image = &joining->modules.items[i].module->image;
        uint64_t bias = joining->modules.items[i].bias;
        joined->area = (struct stub_area){.code_start = image->code_span.start + bias,
                                          .code_end = image->code_span.end + bias,
                                          .start = joined->address,
                                          .size = joined->room,
                                          .is_restored = true};
        if (joined->is_mapped)
            err = install_register_area(thread, joining->ours.agent, &joined->area, &(uint64_t){0});
    }
    return err ? err : install_options(thread, joining->ours.agent, &joining->ours.options);
}

struct error *joining_map(struct joining *joining)
{
    struct error *err = NULL;
    for (unsigned tries = 0;
         !err && joining->residents.count && !joining->ours.agent && tries < MOST_IDLE_TRIES;
         tries++) {
        usleep(tries ? IDLE_NAP_US : 0);
        err = while_held(joining, SIZE_MAX, reclaim);
    }
    for (unsigned tries = 1; !err; tries++) {
        err = find_rooms(joining);
        err = err ? err : while_held(joining, 1, map_all);
        if (!err)
            return shared_memory_adopt(joining->supervisor->memory, joining->memory_fd,
                                       joining->extra_memory);
        if (err->number == EEXIST && tries < INSTALL_MOST_TRIES)
            error_free(take(err));
    }
    return err;
}

static struct error *write_stubs(struct joining *joining, struct tracee *memory, size_t index)
{
    struct joined_stubs *joined = &joining->stubs[index];
    struct installation what = installation_of(joining, index);
    what.request.address = joined->address;
    what.request.routines = agent_routines(joining->ours.agent, false);
    struct error *err = stubs_build(what.plan, what.image, &what.request, &joined->stubs);
    if (!err)
        err = edits_check(memory, what.image, what.request.bias, &joined->stubs, ON_MANY_THREADS);
    if (err)
        return err;
    joined->area = install_area_of(&joined->stubs, what.image, what.request.bias, what.module);
    install_make_room_for_undo(&joined->area, &joined->stubs);
    joined->area.size = joined->room;
    err = install_write_area(memory, &joined->stubs, &joined->area);
    return err ? err
               : install_write_undo(memory, what.image, what.plan, &joined->stubs, &joined->area);
}

static uint64_t safe_pc(const void *context, uint64_t pc, uint64_t restart_pc)
{
    const struct joining *joining = context;
    for (size_t i = 0; i < joining->modules.count; i++) {
        const struct joined_stubs *joined = &joining->stubs[i];
        if (joined->room && pc >= joined->area.code_start && pc <= joined->area.code_end)
            return bystander_in_stubs(&joining->modules.items[i].module->plan, &joined->stubs, NULL,
                                      joined->area.code_start, pc, restart_pc);
    }
    return pc;
}

static struct error *check_threads(const struct joining *joining, const tracee_list *threads)
{
    if (!resident_is_there(tracee_id(threads->items[0]), &joining->ours))
        return error_hint(error_new("it has just run another program, or another fluoro has come"),
                          "try again");
    if (threads->count > CHANNEL_COUNT)
        return error_new("it has more than the limit of %d threads", CHANNEL_COUNT);
    vector_each (thread, threads) {
        uint64_t value = held_thread_register(*thread);
        bool is_free = !value;
        vector_each (resident, &joining->residents)
            is_free |= resident_has_channel(resident, value);
        if (!is_free)
            return error_new("it uses the GS register, which probes need");
    }
    return NULL;
}

static struct error *open_doors(struct joining *joining, struct tracee *thread)
{
    struct error *err = NULL;
    for (size_t i = 0, entry = 0; !err && i < joining->modules.count; i++) {
        struct joined_stubs *joined = &joining->stubs[i];
        struct running_module *placed = &joining->modules.items[i];
        entry += joined->is_mapped;
        if (!joined->room)
            continue;
        err = tracee_write(thread, install_area_at(joining->ours.agent, entry - 1), &joined->area,
                           sizeof joined->area);
        err = err ? err
                  : edits_write(thread, &placed->module->image, placed->bias, &joined->stubs,
                                ON_THIS_THREAD);
        placed->is_patched = !err;
    }
    return err;
}

static struct error *patch_all(struct joining *joining, const tracee_list *threads)
{
    struct shared *shared = joining->supervisor->memory->shared;
    struct tracee *first = threads->items[0];
    struct error *err = check_threads(joining, threads);
    /* A library may have gone since. */
    for (size_t i = 0; !err && i < joining->modules.count; i++) {
        const struct running_module *placed = &joining->modules.items[i];
        if (joining->stubs[i].room &&
            (err = edits_check(first, &placed->module->image, placed->bias,
                               &joining->stubs[i].stubs, ON_THIS_THREAD)))
            err = give_up_on(joining, i, err);
    }
    err = err ? err : resident_wrap_handlers(first, joining->ours.agent);
    for (size_t i = 0; !err && i < threads->count; i++) {
        uint32_t channel = channel_take(shared);
        if (!channel)
            return error_new("it has too many threads");
        vector_push(&joining->threads, running_copy(threads->items[i], channel));
        install_channel(threads->items[i], shared, joining->ours.options.shared, channel);
    }
    err = err ? err : open_doors(joining, first);
    vector_each (thread, threads)
        err = err ? err : bystander_move(*thread, safe_pc, joining);
    err = err ? err : install_set_recording(first, joining->ours.agent, true);
    joining->patched_cycles = cycles_now();
    bool is_idle;
    if (err && joining->threads.count)
        error_free(resident_withdraw(threads, &joining->ours, &is_idle));
    return err;
}

struct error *joining_patch(struct joining *joining)
{
    struct supervisor *supervisor = joining->supervisor;
    struct tracee *memory;
    joining->ours.options.cookie = supervisor->cookie;
    struct error *err = held_memory_only(joining->tid, &memory);
    err = err ? err
              : install_clock(memory, joining->ours.agent,
                              supervisor->memory->shared->has_coarse_clock);
    err = err ? err : install_options(memory, joining->ours.agent, &joining->ours.options);
    for (size_t i = 0; !err && i < joining->modules.count; i++)
        if (joining->stubs[i].room && (err = write_stubs(joining, memory, i)))
            err = give_up_on(joining, i, err);
    tracee_release(memory);
    if (err)
        return err;
    vector_each (placed, &joining->modules)
        sources_place(supervisor->sources, (struct placement){joining->tid, joining->ours.agent,
                                                              placed->module, placed->bias});
    sources_follow_process(supervisor->sources, joining->pid);
    err = while_held(joining, SIZE_MAX, patch_all);
    if (err)
        return err;
    vector_each (placed, &joining->modules)
        if (placed->is_patched)
            supervisor_note_installed(supervisor, placed->module);
    running_unwind(&joining->threads, joining->modules.items, joining->modules.count);
    drain_attach(supervisor->drain, joining->pid, joining->threads, joining->patched_cycles);
    joining->threads = (running_list){0};
    return NULL;
}

void joining_free(struct joining *joining)
{
    for (size_t i = 0; i < joining->modules.count; i++) {
        close(joining->modules.items[i].fd);
        stubs_free(&joining->stubs[i].stubs);
    }
    free(joining->stubs);
    vector_free(&joining->modules);
    vector_free(&joining->residents);
    running_free(&joining->threads);
}
