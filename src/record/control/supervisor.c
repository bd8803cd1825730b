#include "record/control/supervisor.h"

#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "patch/sleds.h"
#include "patch/transaction.h"
#include "record/control/hooks.h"
#include "record/control/yielding.h"
#include "source/modules/selection.h"
#include "sys/clock.h"
#include "sys/descriptor.h"
#include "sys/program.h"
#include "sys/thread.h"
#include "target/confinement.h"
#include "target/process.h"
#include "target/thread_time.h"

/* An exec that takes longer was left by a signal handler that never returned. */
#define EXEC_MOST_NS 10000000000

void supervisor_forget_exec(struct supervisor *supervisor, int id)
{
    for (size_t i = supervisor->execs.count; i--;) {
        if (supervisor->execs.items[i].pid != id && supervisor->execs.items[i].tid != id)
            continue;
        supervisor->execs.items[i] = *vector_last(&supervisor->execs);
        supervisor->execs.count--;
        supervisor->memory->shared->doorbell++;
    }
}

bool supervisor_awaits_exec(const struct supervisor *supervisor, int tid)
{
    vector_each (exec, &supervisor->execs)
        if (exec->tid == tid || exec->pid == tid)
            return true;
    return false;
}

static bool must_wait(const struct supervisor *supervisor, int tid)
{
    int pid = supervisor->execs.count ? process_of_thread(tid) : 0;
    vector_each (exec, &supervisor->execs)
        if (exec->pid == pid && exec->tid != tid && monotonic_ns() - exec->since_ns < EXEC_MOST_NS)
            return true;
    return false;
}

void supervisor_note_installed(struct supervisor *supervisor, struct module *module)
{
    modules_mark_installed(supervisor->modules, module);
    supervisor->traces_something |= module->description.traced + module->description.entry_only > 0;
    /* The runtime has the means to, but only uses them when it is asked. */
    supervisor->may_run_more |=
        module->image.may_run_more && (module->is_program || !module->is_runtime);
    if (module->plan.totals.missed_syscalls)
        notes_add(supervisor->modules->notes,
                  "%s makes system calls that we can't watch; threads that it starts there may "
                  "be mixed up",
                  module->path);
}

struct error *supervisor_spare_counter(struct supervisor *supervisor, const tracee_list *threads,
                                       uint64_t agent)
{
    struct shared *shared = supervisor->memory->shared;
    char name[THREAD_NAME_SIZE] = "";
    process_thread_name(tracee_id(threads->items[0]), name);
    struct error *err = install_without_counter(threads, shared, agent);
    if (!err && !shared->has_coarse_clock)
        notes_add(supervisor->modules->notes,
                  "%s gave up the cycle counter: its counts are exact, but its times from then on "
                  "are estimates, as with --clock coarse",
                  name);
    return err;
}

static struct error *install(struct supervisor *supervisor, struct tracee *tracee, uint64_t agent,
                             struct module *module, uint64_t bias, bool reports_start)
{
    auto_transaction struct transaction transaction;
    struct error *err =
        transaction_open(&transaction, &supervisor->modules->table, tracee_id(tracee), agent);
    transaction_add(&transaction, &module->patch, bias, true)->reports_start = reports_start;
    err = err ? err : transaction_apply(&transaction, tracee);
    sources_place(supervisor->sources, (struct placement){tracee_id(tracee), agent, module, bias});
    if (!err)
        supervisor_note_installed(supervisor, module);
    return err;
}

/* Gives NULL for a module that is to be patched later. */
static struct error *get_module(struct supervisor *supervisor, int tid, int fd, bool is_program,
                                struct module **module)
{
    struct modules *modules = supervisor->modules;
    return modules->table.is_attached
               ? late_modules_get(&supervisor->late, modules, tid, fd, is_program, module)
               : modules_get(modules, tid, fd, is_program, module);
}

static struct error *patch_program(struct supervisor *supervisor, struct tracee *tracee,
                                   uint32_t channel, const struct startup *startup, bool is_first)
{
    struct module *program = NULL, *loader = NULL;
    /* Without a loader, it makes the system calls that the agent must see from the start. */
    struct error *err = startup->loader_bias ? get_module(supervisor, tracee_id(tracee),
                                                          startup->program_fd, true, &program)
                                             : modules_get(supervisor->modules, tracee_id(tracee),
                                                           startup->program_fd, true, &program);
    if (!err && program)
        err = module_check_traceable(program);
    if (!err && startup->loader_bias)
        err =
            modules_get(supervisor->modules, tracee_id(tracee), startup->loader_fd, false, &loader);
    if (err)
        return err;

    bool has_loader =
        loader || (program && program->is_runtime); /* the loader can be run by itself */
    uint64_t agent;
    err =
        install_agent(tracee, supervisor->memory, channel, supervisor->cookie, has_loader, &agent);
    if (err)
        return err;
    process_thread_name(tracee_id(tracee), supervisor->memory->shared->channels[channel].name);
    if (loader)
        err = install(supervisor, tracee, agent, loader, startup->loader_bias, false);
    if (err) {
        /* Without the loader's probes, the C library's would be missing, and nothing would be safe.
         */
        supervisor->memory->shared->channels[channel].ended = true;
        return err;
    }
    if (!program)
        return NULL;
    err = install(supervisor, tracee, agent, program, startup->entry - program->image.entry,
                  is_first && supervisor->wants_start);
    if (err && !process_is_dying(tracee_id(tracee)))
        notes_add_untraced(supervisor->modules->notes, take(err), "%s", program->path);
    error_free(err);
    return NULL;
}

struct error *supervisor_adopt(struct supervisor *supervisor, int pid, bool is_first)
{
    struct shared *shared = supervisor->memory->shared;
    struct tracee *tracee = NULL;
    struct startup startup = {.program_fd = -1, .loader_fd = -1};
    uint32_t channel = channel_take(shared);
    uint64_t start_ns = monotonic_ns();
    uint32_t confinement = UNCONFINED;
    vector_each (exec, &supervisor->execs)
        confinement = exec->pid == pid ? exec->confinement : confinement;
    supervisor_forget_exec(supervisor, pid);
    if (!is_first)
        drain_exec(supervisor->drain, pid, 0);
    struct error *err = tracee_after_exec(pid, &tracee);
    tracee_recall_confinement(tracee, &shared->filters, confinement);
    uint64_t cpu_ns = thread_cpu_ns(pid);
    if (!err)
        err = process_startup(pid, &startup);
    if (!err && !channel)
        err = error_new("there are more than the limit of %d threads", MOST_THREADS);
    if (!err)
        err = patch_program(supervisor, tracee, channel, &startup, is_first);

    bool is_fatal = err && is_first && err->number != ENOTSUP && !process_is_dying(pid);
    if (err && channel)
        channel_give_back(shared, channel);
    if (!err) {
        if (is_first)
            sources_follow_thread(supervisor->sources, pid);
        drain_exec(supervisor->drain, pid, channel);
    } else if (!is_fatal && !process_is_dying(pid)) {
        auto_free char *path = descriptor_path(startup.program_fd);
        notes_add_untraced(supervisor->modules->notes, take(err), "%s", path);
    }
    if (is_fatal)
        kill(pid, SIGKILL);
    supervisor->injected_ns += MAX(thread_cpu_ns(pid), cpu_ns) - cpu_ns;
    tracee_release(tracee);
    uint64_t held_ns = monotonic_ns() - start_ns;
    supervisor->patching_ns += held_ns;
    supervisor->adopting_ns += held_ns;
    close_indirect(&startup.program_fd);
    close_indirect(&startup.loader_fd);
    if (is_fatal)
        return err;
    error_free(err);
    return NULL;
}

/* The load bias, if this mapping is the one that completes the module's code. */
static bool bias_of_mapping(const struct image *image, uint64_t address, uint64_t size,
                            uint64_t offset, uint64_t *bias)
{
    const struct segment *last = NULL;
    vector_each (segment, &image->segments)
        if (segment->executable)
            last = segment;
    if (!last || ALIGN_DOWN(last->file_offset, PAGE_BYTES) != offset ||
        last->file_offset + last->file_size > offset + ALIGN_UP(size, PAGE_BYTES))
        return false;
    *bias = address - ALIGN_DOWN(last->address, PAGE_BYTES);
    return true;
}

/* The probes of blocks and counts use the thread register without asking whether it is still ours.
 */
static void withdraw(struct supervisor *supervisor, struct tracee *tracee, uint64_t agent)
{
    auto_transaction struct transaction transaction;
    error_free(
        transaction_open(&transaction, &supervisor->modules->table, tracee_id(tracee), agent));
    vector_each (area, &transaction.areas) {
        struct installation *installation = transaction_add_area(&transaction, area);
        const struct module_patch *patch = installation ? installation->patch : NULL;
        if (!patch || !stubs_need_thread_register(patch->plan, &patch->probes))
            continue;
        installation->is_withdrawn = supervisor->modules->all.items[patch->number]->is_traced;
        for (size_t i = 0; !installation->is_withdrawn && i < patch->plan->functions.count; i++)
            installation->wants[i] = patch->probes.followed[i] ? STATE_MUTED : STATE_AS_BUILT;
    }
    auto_error struct error *err = transaction_apply(&transaction, tracee);
    if (!err)
        error_free(install_set_recording(tracee, agent, false));
}

static void withdraw_for(struct supervisor *supervisor, struct tracee *tracee, uint64_t agent,
                         const struct module *module)
{
    char name[THREAD_NAME_SIZE] = "";
    process_thread_name(tracee_id(tracee), name);
    withdraw(supervisor, tracee, agent);
    notes_add_untraced(supervisor->modules->notes,
                       error_new("no process is safe to trace while %s is not", module->path),
                       "the rest of %s", name);
}

/* It starts threads, which the agent must see from the start. */
static bool is_c_library(const char *path)
{
    const char *name = basename(path);
    return text_starts_with(name, "libc.") || text_starts_with(name, "libc-") ||
           text_starts_with(name, "libpthread");
}

static void serve_load(struct supervisor *supervisor, int tid, uint64_t agent,
                       const uint64_t mapping[4])
{
    auto_close int fd = process_open_descriptor(tid, (int)mapping[2]);
    struct module *module = NULL;
    struct tracee *tracee = NULL;
    uint64_t bias;
    auto_free char *path = descriptor_path(fd);
    auto_error struct error *err = is_c_library(path)
                                       ? modules_get(supervisor->modules, tid, fd, false, &module)
                                       : get_module(supervisor, tid, fd, false, &module);
    if (!err &&
        (!module || !bias_of_mapping(&module->image, mapping[0], mapping[1], mapping[3], &bias)))
        return;
    if (!err)
        err = tracee_stop(tid, &tracee);
    uint64_t cpu_ns = thread_cpu_ns(tid);
    if (!err && (err = module_check_traceable(module)))
        withdraw_for(supervisor, tracee, agent, module);
    if (!err)
        err = install(supervisor, tracee, agent, module, bias, false);
    supervisor->injected_ns += MAX(thread_cpu_ns(tid), cpu_ns) - cpu_ns;
    tracee_release(tracee);
    if (err && !process_is_dying(tid))
        notes_add_untraced(supervisor->modules->notes, take(err), "%s", path);
}

/* Opens the transaction, with the module whose stubs start at `stubs`. */
static struct error *open_on_stubs(const struct supervisor *supervisor,
                                   struct transaction *transaction, int tid, uint64_t agent,
                                   uint64_t stubs, struct installation **installation)
{
    struct error *err = transaction_open(transaction, &supervisor->modules->table, tid, agent);
    vector_each (area, &transaction->areas)
        if (area->start == stubs && (*installation = transaction_add_area(transaction, area)))
            return NULL;
    return err ? err : error_new("the program wrote over our table of stubs");
}

static struct error *restore(const struct supervisor *supervisor, struct tracee *tracee,
                             uint64_t agent, uint64_t stubs)
{
    auto_transaction struct transaction transaction;
    struct installation *installation = NULL;
    struct error *err =
        open_on_stubs(supervisor, &transaction, tracee_id(tracee), agent, stubs, &installation);
    if (!installation)
        return err;
    installation->is_withdrawn = true;
    return transaction_apply(&transaction, tracee);
}

/* For a REQUEST_SLEDS. False if nothing was done, so that all patches must come out. */
static bool exchange_sleds(struct supervisor *supervisor, struct tracee *tracee, uint64_t agent,
                           const uint64_t arguments[4])
{
    const struct range range = {arguments[1], arguments[1] + arguments[2]};
    bool lends = arguments[3];
    auto_transaction struct transaction transaction;
    struct installation *installation = NULL;
    auto_error struct error *err = open_on_stubs(supervisor, &transaction, tracee_id(tracee), agent,
                                                 arguments[0], &installation);
    if (!installation || (lends && !sleds_can_be_lent(installation, range)))
        return false;
    if (lends)
        installation->lent = range;
    else /* unless another thread has been lent some since this one asked */
        installation->takes_sleds_back = !installation->old.loans;
    err = transaction_apply(&transaction, tracee);
    if (err || installation->has_lost_sleds || (lends && transaction.held.count > 1)) {
        supervisor->memory->shared->dropped++;
        notes_add(supervisor->modules->notes, "calls in %s may be missing from %s",
                  supervisor->modules->all.items[installation->patch->number]->path,
                  lends ? "other threads, while the program patched its sleds"
                        : "sleds that the program left in a state that we don't know");
    }
    return !err;
}

static bool serve_sleds(struct supervisor *supervisor, int tid, uint64_t agent,
                        const uint64_t arguments[4])
{
    struct tracee *tracee = NULL;
    auto_error struct error *err = tracee_stop(tid, &tracee);
    bool is_done = !err && exchange_sleds(supervisor, tracee, agent, arguments);
    tracee_release(tracee);
    return is_done;
}

static void serve_restore(struct supervisor *supervisor, int tid, uint64_t agent,
                          const uint64_t area[4])
{
    if (area[0] >= supervisor->modules->all.count)
        return;
    const struct module *module = supervisor->modules->all.items[area[0]];
    struct tracee *tracee = NULL;
    auto_error struct error *err = tracee_stop(tid, &tracee);
    if (!err)
        err = restore(supervisor, tracee, agent, area[2]);
    tracee_release(tracee);
    /* Its sigaction would show the program our thunks. After a failure, the agent helps itself. */
    if (!err && module_watches_syscalls(module))
        yield_process(supervisor, tid,
                      error_new("no process is safe to trace while %s is not", module->path));
    if (!err)
        notes_add_untraced(supervisor->modules->notes,
                           error_hint(error_new("the program made its code writable, or discarded "
                                                "it, and got its own bytes back"),
                                      "attach with -p once it is done with that"),
                           "the rest of %s", module->path);
}

static void serve_remapped(struct supervisor *supervisor, int tid, uint64_t agent,
                           const uint64_t arguments[4])
{
    struct tracee *tracee = NULL;
    struct transaction transaction;
    struct installation *installation = NULL;
    auto_error struct error *err =
        open_on_stubs(supervisor, &transaction, tid, agent, arguments[0], &installation);
    if (installation) {
        installation->remapped = (struct range){arguments[1], arguments[1] + arguments[2]};
        err = tracee_stop(tid, &tracee);
        err = err ? err : transaction_apply(&transaction, tracee);
    }
    if (installation && err && !process_is_dying(tid))
        notes_add_untraced(supervisor->modules->notes,
                           error_new("the program mapped other code over it: %s", err->message),
                           "a part of %s",
                           supervisor->modules->all.items[installation->patch->number]->path);
    transaction_close(&transaction);
    tracee_release(tracee);
}

static bool serve_lock(int tid, uint64_t agent, const uint64_t arguments[4])
{
    struct tracee *tracee = NULL;
    auto_error struct error *err = tracee_stop(tid, &tracee);
    auto_vector area_list areas = {0};
    auto_vector address_list code = {0};
    stub_areas_read(tid, agent, &areas);
    vector_push(&code, agent);
    vector_each (area, &areas)
        if (area->code_end)
            vector_push(&code, area->start);
    if (!err)
        err = tracee_lock_memory(tracee, arguments[0], arguments[1], code.items, code.count);
    tracee_release(tracee);
    return !err;
}

static void serve_withdraw(struct supervisor *supervisor, int tid, uint64_t agent)
{
    struct tracee *tracee = NULL;
    auto_error struct error *err = tracee_stop(tid, &tracee);
    if (!err)
        withdraw(supervisor, tracee, agent);
    tracee_release(tracee);
}

/* The agent looks whether it was done. */
static void serve_coarse(struct supervisor *supervisor, int tid, uint64_t agent)
{
    tracee_list threads = {0};
    auto_error struct error *err = held_stop(tid, SIZE_MAX, &threads);
    if (!err)
        err = supervisor_spare_counter(supervisor, &threads, agent);
    held_release(&threads);
}

static void serve_exec(struct supervisor *supervisor, int tid, uint32_t confinement,
                       const uint64_t file[4])
{
    auto_free char *path = process_resolve_path(tid, (int)file[0], file[1]);
    auto_free char *interpreter = program_interpreter(path);
    bool is_privileged =
        process_may_gain_privileges(tid) && program_is_privileged(interpreter ? interpreter : path);
    auto_error struct error *err =
        is_privileged ? error_hint(error_new("it is setuid, and would lose its privileges"),
                                   "run fluoro with sudo")
                      : tracee_watch(tid);
    if (!err)
        vector_push(&supervisor->execs, (struct exec_in_flight){process_of_thread(tid), tid,
                                                                confinement, monotonic_ns()});
    if (err && access(path, X_OK) == 0 && !process_is_dying(tid))
        notes_add_untraced(supervisor->modules->notes, take(err), "%s", basename(path));
}

/* The channel is the program's to overwrite, and an id may have passed to another process. */
static bool is_ours(const struct supervisor *supervisor, int tid, uint64_t settings)
{
    return tid > 0 && resident_is_there(tid, &(struct resident){settings - agent_header()->settings,
                                                                {.cookie = supervisor->cookie}});
}

static void note_uninspectable(struct supervisor *supervisor, int tid)
{
    char name[THREAD_NAME_SIZE] = "a process";
    process_thread_name(tid, name);
    notes_add_untraced(
        supervisor->modules->notes,
        error_hint(error_new("we may not inspect that process, as after a change of user"),
                   "run fluoro with sudo"),
        "code that %s loaded or started", name);
}

static void answer(struct shared *shared, uint32_t channel)
{
    shared->requests[channel].kind = REQUEST_NONE;
    bell_wake(&shared->requests[channel].kind);
}

static void serve(struct supervisor *supervisor, uint32_t channel)
{
    struct shared *shared = supervisor->memory->shared;
    const struct request *request = &shared->requests[channel];
    uint64_t arguments[4], settings = request->settings;
    memcpy(arguments, request->arguments, sizeof arguments);
    int tid = shared_channel_tid(shared, channel);
    uint32_t kind = request->kind;
    if (kind == REQUEST_IDENTIFY) {
        shared_channel_identify(shared, channel, tid);
        for (uint32_t other = 0; arguments[0] && (other = channel_after(shared, other));)
            shared_channel_tid(shared, other);
        answer(shared, channel);
        return;
    }
    if (kind == REQUEST_STARTED && supervisor->wants_start) {
        supervisor->started_channel = channel;
        return;
    }
    if (must_wait(supervisor, tid)) {
        shared->requesters[channel / 64] |= 1ULL << channel % 64;
        return;
    }
    if (kind != REQUEST_STEP)
        stepping_pause(&supervisor->stepping, tid,
                       kind == REQUEST_RESTORE || kind == REQUEST_SLEDS ||
                           kind == REQUEST_WITHDRAW || kind == REQUEST_REMAPPED ||
                           kind == REQUEST_COARSE || kind == REQUEST_EVICT ||
                           kind == REQUEST_LEAVE);
    if (kind == REQUEST_NO_EXEC) {
        tracee_unwatch(tid);
        supervisor_forget_exec(supervisor, tid);
    } else if (!is_ours(supervisor, tid, settings)) {
        if (!process_is_dying(tid) && kind != REQUEST_STARTED && kind != REQUEST_PEEK &&
            kind != REQUEST_COARSE)
            note_uninspectable(supervisor, tid);
    } else if (kind == REQUEST_LOAD) {
        uint64_t start_ns = monotonic_ns();
        serve_load(supervisor, tid, settings - agent_header()->settings, arguments);
        supervisor->patching_ns += monotonic_ns() - start_ns;
    } else if (kind == REQUEST_RESTORE) {
        serve_restore(supervisor, tid, settings - agent_header()->settings, arguments);
    } else if (kind == REQUEST_REMAPPED) {
        serve_remapped(supervisor, tid, settings - agent_header()->settings, arguments);
    } else if (kind == REQUEST_COARSE) {
        serve_coarse(supervisor, tid, settings - agent_header()->settings);
    } else if (kind == REQUEST_EVICT) {
        yield_stubs(supervisor, tid, settings - agent_header()->settings, arguments);
    } else if (kind == REQUEST_LEAVE) {
        shared->requests[channel].arguments[0] =
            yield_everything(supervisor, tid, settings - agent_header()->settings, arguments);
    } else if (kind == REQUEST_PEEK) {
        shared->requests[channel].arguments[0] =
            process_read(tid, arguments[0], (char[READABLE_BYTES]){0}, READABLE_BYTES);
    } else if (kind == REQUEST_LOCK) {
        shared->requests[channel].arguments[0] =
            !serve_lock(tid, settings - agent_header()->settings, arguments);
    } else if (kind == REQUEST_SLEDS) {
        shared->requests[channel].arguments[0] =
            !serve_sleds(supervisor, tid, settings - agent_header()->settings, arguments);
    } else if (kind == REQUEST_WITHDRAW) {
        serve_withdraw(supervisor, tid, settings - agent_header()->settings);
    } else if (kind == REQUEST_EXEC) {
        serve_exec(supervisor, tid, shared->channels[channel].confinement, arguments);
    } else if (kind == REQUEST_STEP) {
        stepping_begin_call(&supervisor->stepping, tid, settings - agent_header()->settings,
                            arguments[0]);
    }
    if (kind != REQUEST_EXEC)
        stepping_resume(&supervisor->stepping, tid);
    answer(shared, channel);
}

struct error *supervisor_answer(struct supervisor *supervisor, const struct asked *asked,
                                uint64_t *count)
{
    struct stepping *stepping = &supervisor->stepping;
    if (asked->question.kind == QUESTION_STEP && !supervisor->drain)
        return error_numbered(EINVAL, "no recording is running; call fluoro_start first");
    if (asked->question.kind == QUESTION_STEP)
        return stepping_begin_range(stepping, asked->tid, asked->agent, asked->question.address);
    if (asked->question.kind == QUESTION_STEP_END)
        return stepping_end_range(stepping, asked->tid);
    stepping_pause(stepping, asked->tid, true);
    struct error *err = hooks_answer(supervisor->modules, supervisor->drain, asked->tid,
                                     asked->agent, &asked->question, count);
    stepping_resume(stepping, asked->tid);
    return err;
}

static void serve_question(struct supervisor *supervisor, const struct asked *asked)
{
    uint64_t count = 0;
    struct error *err = is_ours(supervisor, asked->tid, asked->agent + agent_header()->settings)
                            ? supervisor_answer(supervisor, asked, &count)
                            : error_numbered(EPERM, "the recorder may not inspect this process");
    questions_answer(supervisor->memory->shared, err, count);
}

void supervisor_serve(struct supervisor *supervisor)
{
    struct shared *shared = supervisor->memory->shared;
    struct asked asked;
    if (questions_take(shared, &asked) && !must_wait(supervisor, asked.tid))
        serve_question(supervisor, &asked);
    for (uint32_t word = 0; word < COUNT_OF(shared->requesters); word++) {
        uint64_t bits =
            shared->requesters[word] ? atomic_exchange(&shared->requesters[word], 0) : 0;
        for (; bits; bits &= bits - 1)
            if (word * 64 + __builtin_ctzll(bits) <= CHANNEL_COUNT)
                serve(supervisor, word * 64 + __builtin_ctzll(bits));
    }
}

/* Leaves the transaction without an agent if the process has none of ours. */
static struct error *open_on_process(struct supervisor *supervisor, struct transaction *transaction,
                                     int pid)
{
    int tid = process_live_thread(pid);
    struct resident *resident = &supervisor->last_resident;
    if (!(resident->agent && resident_is_there(tid, resident)) &&
        !resident_with_cookie(tid, supervisor->cookie, resident))
        *resident = (struct resident){0};
    return transaction_open(transaction, &supervisor->modules->table, tid, resident->agent);
}

static void add_where_mapped(struct transaction *transaction, struct module *module)
{
    code_mapping_list mappings = {0};
    process_code_mappings(transaction->tid, &mappings);
    vector_each (mapping, &mappings) {
        auto_close int fd = process_open_mapping(transaction->tid, mapping);
        struct stat identity;
        uint64_t bias;
        if (fstat(fd, &identity) == 0 && module_is_file(module, &identity) &&
            bias_of_mapping(&module->image, mapping->start, mapping->end - mapping->start,
                            mapping->file_offset, &bias))
            transaction_add(transaction, &module->patch, bias, false);
    }
    code_mappings_free(&mappings);
}

static struct error *install_late(struct supervisor *supervisor, struct module *module, int pid)
{
    auto_transaction struct transaction transaction;
    struct error *err = open_on_process(supervisor, &transaction, pid);
    if (!err && transaction.agent)
        add_where_mapped(&transaction, module);
    if (err || !transaction.installations.count)
        return err;
    if ((err = module_check_traceable(module))) {
        struct tracee *tracee = NULL;
        auto_error struct error *unstopped = tracee_stop(transaction.tid, &tracee);
        if (!unstopped)
            withdraw_for(supervisor, tracee, transaction.agent, module);
        tracee_release(tracee);
        return err;
    }
    err = transaction_apply_running(&transaction);
    err = err ? err : transaction_take_error(&transaction);
    supervisor->patching_ns += transaction.paused_ns;
    vector_each (installation, &transaction.installations)
        sources_place(supervisor->sources, (struct placement){transaction.tid, transaction.agent,
                                                              module, (*installation)->bias});
    if (!err)
        supervisor_note_installed(supervisor, module);
    return err;
}

void supervisor_install_late(struct supervisor *supervisor)
{
    uint64_t since_ns;
    /* A thread that execs or is being stepped can't be held. */
    struct module *module =
        supervisor->execs.count || supervisor->stepping.threads.count
            ? NULL
            : late_modules_next(&supervisor->late, supervisor->modules, &since_ns);
    if (!module)
        return;
    auto_vector id_list pids = {0};
    drain_list_processes(supervisor->drain, &pids);
    vector_each (pid, &pids) {
        auto_error struct error *err = install_late(supervisor, module, *pid);
        if (err && err->number == EAGAIN) {
            late_modules_put_back(&supervisor->late, module, since_ns);
            return;
        }
        if (err && process_live_thread(*pid))
            notes_add_untraced(supervisor->modules->notes, take(err), "%s", module->path);
    }
    if (module->description.traced + module->description.entry_only)
        notes_add_untraced(supervisor->modules->notes, late_module_cause(), "the first %.2fs of %s",
                           (double)(monotonic_ns() - since_ns) / 1e9, module->path);
}

static struct error *match_table(struct supervisor *supervisor, int pid)
{
    auto_transaction struct transaction transaction;
    struct error *err = open_on_process(supervisor, &transaction, pid);
    vector_each (area, &transaction.areas)
        transaction_add_area(&transaction, area);
    err = err ? err : transaction_apply_running(&transaction);
    return err ? err : transaction_take_error(&transaction);
}

struct muted_function {
    struct module *module;
    uint32_t index;
};

/* False if it is to be tried again. */
static bool mute(struct supervisor *supervisor, const number_list *functions, const id_list *pids)
{
    struct modules *modules = supervisor->modules;
    auto_vector VECTOR(struct muted_function) added = {0};
    vector_each (number, functions) {
        vector_each (module, &modules->all) {
            uint32_t index = *number - (*module)->first_function;
            if (index >= (*module)->plan.functions.count ||
                module_patch_state(&(*module)->patch, index) == STATE_MUTED ||
                !modules_may_mute(modules, *number))
                continue;
            module_patch_set_muted(&(*module)->patch, index, true);
            vector_push(&added, (struct muted_function){*module, index});
        }
    }
    size_t failures = 0;
    bool is_done = true;
    vector_each (pid, pids) {
        auto_error struct error *err = match_table(supervisor, *pid);
        if (!err || !process_live_thread(*pid))
            continue;
        failures++;
        if (err->number == EAGAIN)
            is_done = false;
        else
            notes_add(modules->notes, "a process went over the budget: %s", err->message);
    }
    vector_each (function, &added)
        if (failures && failures == pids->count)
            module_patch_set_muted(&function->module->patch, function->index, false);
        else
            modules_mark_muted(modules, function->module, function->index);
    return is_done;
}

void supervisor_keep_budget(struct supervisor *supervisor)
{
    struct muting_choice *choice = drain_muting_choice(supervisor->drain);
    /* A thread that is being stepped, or is in an exec, can't be held too. */
    if (!choice || !choice->is_made || supervisor->stepping.threads.count ||
        supervisor->execs.count)
        return;
    if (mute(supervisor, &choice->functions, &choice->processes))
        choice->is_made = false;
}

void supervisor_resume(struct supervisor *supervisor)
{
    answer(supervisor->memory->shared, supervisor->started_channel);
    supervisor->started_channel = 0;
    supervisor->wants_start = false;
}

void supervisor_dismiss(struct supervisor *supervisor)
{
    struct shared *shared = supervisor->memory->shared;
    for (uint32_t channel = 0; (channel = channel_after(shared, channel));)
        if (shared->requests[channel].kind != REQUEST_NONE)
            bell_wake(&shared->requests[channel].kind);
    bell_wake(&shared->sleepers);
}
