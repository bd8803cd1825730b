#include "record/control/joining.h"

#include "isa/clock.h"
#include "source/modules/selection.h"
#include "target/confinement.h"

/* A thread that is seen in an earlier recorder's agent leaves it as soon as it gets a processor.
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

static struct error *check_unrecorded(const struct joining *joining, int tid)
{
    vector_each (resident, &joining->residents)
        if (resident->options.cookie != joining->supervisor->cookie &&
            resident_has_recorder(tid, resident))
            return error_hint(error_new("another fluoro is recording it"),
                              "let that one finish first");
    return NULL;
}

static struct error *read_startup(int tid, struct startup *startup)
{
    struct error *err = process_startup(tid, startup);
    close_indirect(&startup->program_fd);
    close_indirect(&startup->loader_fd);
    return err;
}

static struct error *overtaken(struct joining *joining)
{
    joining->is_overtaken = true;
    return error_hint(error_new("it keeps running other programs, or another fluoro has come"),
                      "try again");
}

struct error *joining_plan(struct joining *joining)
{
    residents_find(joining->tid, &joining->residents);
    struct error *err = check_unrecorded(joining, joining->tid);
    if (err)
        return err;
    const code_mapping_list *mappings = &joining->mappings;
    joining->is_planned = true;
    err = read_startup(joining->tid, &joining->startup);
    process_code_mappings(joining->tid, &joining->mappings);
    uint64_t loader_bias = joining->startup.loader_bias;
    size_t loader = loader_bias ? vector_lower_bound(mappings, start, loader_bias) : SIZE_MAX;
    joining->ours.options.has_loader = loader < mappings->count;
    if (!err && loader < mappings->count)
        err = add_module(joining, &mappings->items[loader]);
    vector_each (mapping, mappings)
        if (!err && mapping->is_program)
            err = add_module(joining, mapping);
    vector_each (mapping, mappings)
        if (!err)
            err = add_module(joining, mapping);
    return err;
}

static bool was_planned(const struct joining *joining, const struct code_mapping *mapping)
{
    vector_each (planned, &joining->mappings)
        if (planned->start - planned->file_offset == mapping->start - mapping->file_offset &&
            strcmp(planned->path, mapping->path) == 0)
            return true;
    return false;
}

/* With `notes`, a library that isn't needed goes there, and doesn't count. */
static bool has_news(const struct joining *joining, int tid, struct notes *notes)
{
    struct startup startup;
    error_free(read_startup(tid, &startup));
    bool has_changed = !startup.entry || startup.entry != joining->startup.entry ||
                       startup.loader_bias != joining->startup.loader_bias;
    code_mapping_list mappings = {0};
    process_code_mappings(tid, &mappings);
    vector_each (mapping, &mappings) {
        if (has_changed || was_planned(joining, mapping))
            continue;
        has_changed = !notes || mapping->is_program || module_is_runtime(mapping->path, "");
        if (!has_changed)
            notes_add_untraced(
                notes, error_hint(error_new("it was loaded while we attached"), "try again"), "%s",
                mapping->path);
    }
    code_mappings_free(&mappings);
    return has_changed;
}

bool joining_is_stale(const struct joining *joining)
{
    int tid = process_live_thread(joining->pid);
    return tid && joining->is_planned && (joining->is_overtaken || has_news(joining, tid, NULL));
}

static size_t memory_size(const struct joining *joining)
{
    return ALIGN_UP(sizeof(struct shared) + joining->extra_memory, PAGE_BYTES);
}

/* An agent that is like ours is used again, with new shared memory in the place of its old. */
static struct error *reclaim(void *context, const tracee_list *threads)
{
    struct joining *joining = context;
    int tid = tracee_id(threads->items[0]);
    struct error *err = check_unrecorded(joining, tid);
    joining->is_idle = true;
    vector_each (resident, &joining->residents) {
        bool is_idle = false;
        err = err ? err : resident_withdraw(threads, resident, &is_idle);
        joining->is_idle &= is_idle;
        if (!is_idle || resident->options.has_coarse_clock != joining->has_coarse_clock ||
            process_buffer_size(tid, resident->options.shared) != memory_size(joining))
            continue;
        joining->ours.agent = resident->agent;
        joining->ours.options.shared = resident->options.shared;
    }
    return err;
}

static struct error *map_agent(void *context, const tracee_list *threads)
{
    struct joining *joining = context;
    struct resident *ours = &joining->ours;
    struct tracee *thread = threads->items[0];
    struct error *err = check_unrecorded(joining, tracee_id(thread));
    if (!err && !ours->agent)
        err = install_agent_code(thread, joining->has_coarse_clock, &ours->agent);
    else if (!err &&
             process_buffer_size(tracee_id(thread), ours->options.shared) != memory_size(joining))
        err = overtaken(joining);
    joining->transaction.agent = ours->agent;
    ours->options.cookie = joining->supervisor->cookie;
    ours->options.shared_size = memory_size(joining);
    ours->options.has_coarse_clock = joining->has_coarse_clock;
    const struct shared_memory *memory = joining->supervisor->memory;
    if (!err && memory->shared)
        err = tracee_map_shared(thread, memory->fd, memory_size(joining), &ours->options.shared);
    else if (!err)
        err = held_share_memory(thread, memory_size(joining), &ours->options.shared,
                                &joining->memory_fd);
    return err ? err : install_options(thread, ours->agent, &ours->options);
}

struct error *joining_map(struct joining *joining)
{
    struct transaction *transaction = &joining->transaction;
    struct error *err =
        transaction_open(transaction, &joining->supervisor->modules->table, joining->tid, 0);
    for (unsigned tries = 0; !err && joining->residents.count && !joining->is_idle &&
                             !joining->ours.agent && tries < MOST_IDLE_TRIES;
         tries++) {
        usleep(tries ? IDLE_NAP_US : 0);
        err = transaction_hold(transaction, SIZE_MAX, reclaim, joining);
    }
    transaction->agent = joining->ours.agent;
    if (transaction->agent)
        stub_areas_read(transaction->tid, transaction->agent, &transaction->areas);
    vector_each (placed, &joining->modules)
        transaction_add(transaction, &placed->module->patch, placed->bias, false);
    err = err ? err : transaction_map(transaction, map_agent, joining);
    struct shared_memory *memory = joining->supervisor->memory;
    return err || memory->shared
               ? err
               : shared_memory_adopt(memory, joining->memory_fd, joining->extra_memory);
}

static struct error *leave_out_failures(struct joining *joining)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < joining->modules.count; i++) {
        struct running_module *placed = &joining->modules.items[i];
        struct installation *installation = joining->transaction.installations.items[i];
        if (installation->error) {
            installation->area.code_end = 0;
            err = leave_out(joining, placed->module->path, module_watches_syscalls(placed->module),
                            take(installation->error));
        }
        placed->is_patched = installation->area.code_end;
    }
    return err;
}

static struct error *check_threads(struct joining *joining, const tracee_list *threads)
{
    int tid = tracee_id(threads->items[0]);
    if (!resident_is_there(tid, &joining->ours) ||
        has_news(joining, tid, joining->is_last_try ? joining->supervisor->modules->notes : NULL))
        return overtaken(joining);
    if (threads->count > MOST_THREADS)
        return error_new("it has more than the limit of %d threads", MOST_THREADS);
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

static struct error *patch_all(void *context, const tracee_list *threads)
{
    struct joining *joining = context;
    struct shared *shared = joining->supervisor->memory->shared;
    struct tracee *first = threads->items[0];
    struct error *err = check_threads(joining, threads);
    if (err)
        return err;
    transaction_check(&joining->transaction, first);
    err = leave_out_failures(joining);
    if (!err && !threads_have_counter(threads))
        err = supervisor_spare_counter(joining->supervisor, threads, joining->ours.agent);
    err = err ? err : resident_wrap_handlers(first, joining->ours.agent);
    for (size_t i = 0; !err && i < threads->count; i++) {
        uint32_t channel = channel_take(shared);
        if (!channel)
            return error_new("it has too many threads");
        vector_push(&joining->threads, running_copy(threads->items[i], channel));
        install_channel(threads->items[i], shared, joining->ours.options.shared, channel);
    }
    err = err ? err : transaction_commit(&joining->transaction, threads);
    err = err ? err : install_set_recording(first, joining->ours.agent, true);
    joining->patched_cycles = cycles_now();
    bool is_idle;
    if (err && joining->threads.count)
        error_free(resident_withdraw(threads, &joining->ours, &is_idle));
    return err;
}

struct error *joining_patch(struct joining *joining, bool *is_followed)
{
    struct supervisor *supervisor = joining->supervisor;
    struct error *err = transaction_prepare(&joining->transaction);
    err = err ? err : leave_out_failures(joining);
    if (err)
        return err;
    vector_each (placed, &joining->modules)
        sources_place(supervisor->sources, (struct placement){joining->tid, joining->ours.agent,
                                                              placed->module, placed->bias});
    if (!*is_followed)
        sources_follow_process(supervisor->sources, joining->pid);
    *is_followed = true;
    err = transaction_hold(&joining->transaction, SIZE_MAX, patch_all, joining);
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
    vector_each (placed, &joining->modules)
        close(placed->fd);
    transaction_close(&joining->transaction);
    code_mappings_free(&joining->mappings);
    vector_free(&joining->modules);
    vector_free(&joining->residents);
    running_free(&joining->threads);
}
