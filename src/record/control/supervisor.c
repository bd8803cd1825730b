#include "record/control/supervisor.h"

#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "patch/transaction.h"
#include "record/control/hooks.h"
#include "record/control/own_code.h"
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
    modules_set_installed(supervisor->modules, module);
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
    uint64_t cpu_ns = thread_cpu_ns(pid);
    struct error *err = tracee_after_exec(pid, &tracee);
    tracee_recall_confinement(tracee, &shared->filters, confinement);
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
    struct code_mapping code = {mapping[0], mapping[0] + mapping[1], .file_offset = mapping[3]};
    uint64_t bias;
    auto_free char *path = descriptor_path(fd);
    auto_error struct error *err = is_c_library(path)
                                       ? modules_get(supervisor->modules, tid, fd, false, &module)
                                       : get_module(supervisor, tid, fd, false, &module);
    if (!err && (!module || !module_ends_in(module, &code, &bias)))
        return;
    if (!err && (err = module_check_traceable(module)))
        own_code_withdraw_for(supervisor, tid, agent, module);
    if (!err)
        err = tracee_stop(tid, &tracee);
    uint64_t cpu_ns = thread_cpu_ns(tid);
    if (!err)
        err = install(supervisor, tracee, agent, module, bias, false);
    supervisor->injected_ns += MAX(thread_cpu_ns(tid), cpu_ns) - cpu_ns;
    tracee_release(tracee);
    if (err && !process_is_dying(tid))
        notes_add_untraced(supervisor->modules->notes, take(err), "%s", path);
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
static bool is_ours(const struct supervisor *supervisor, int tid, uint64_t agent)
{
    return tid > 0 &&
           resident_is_there(tid, &(struct resident){agent, {.cookie = supervisor->cookie}});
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
    uint64_t arguments[4], agent = request->settings - agent_header()->settings;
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
    } else if (!is_ours(supervisor, tid, agent)) {
        if (!process_is_dying(tid) && kind != REQUEST_STARTED && kind != REQUEST_PEEK &&
            kind != REQUEST_COARSE)
            note_uninspectable(supervisor, tid);
    } else if (kind == REQUEST_LOAD) {
        uint64_t start_ns = monotonic_ns();
        serve_load(supervisor, tid, agent, arguments);
        supervisor->patching_ns += monotonic_ns() - start_ns;
    } else if (kind == REQUEST_RESTORE) {
        own_code_restore(supervisor, tid, agent, arguments);
    } else if (kind == REQUEST_REMAPPED) {
        own_code_renew(supervisor, tid, agent, arguments);
    } else if (kind == REQUEST_COARSE) {
        serve_coarse(supervisor, tid, agent);
    } else if (kind == REQUEST_EVICT) {
        yield_stubs(supervisor, tid, agent, arguments);
    } else if (kind == REQUEST_LEAVE) {
        shared->requests[channel].arguments[0] =
            yield_everything(supervisor, tid, agent, arguments);
    } else if (kind == REQUEST_PEEK) {
        shared->requests[channel].arguments[0] =
            process_read(tid, arguments[0], (char[READABLE_BYTES]){0}, READABLE_BYTES);
    } else if (kind == REQUEST_LOCK) {
        shared->requests[channel].arguments[0] = !serve_lock(tid, agent, arguments);
    } else if (kind == REQUEST_SLEDS) {
        shared->requests[channel].arguments[0] =
            !own_code_exchange_sleds(supervisor, tid, agent, arguments);
    } else if (kind == REQUEST_WITHDRAW) {
        own_code_withdraw(supervisor, tid, agent);
    } else if (kind == REQUEST_EXEC) {
        serve_exec(supervisor, tid, shared->channels[channel].confinement, arguments);
    } else if (kind == REQUEST_STEP) {
        stepping_begin_call(&supervisor->stepping, tid, agent, arguments[0]);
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
    struct error *err = is_ours(supervisor, asked->tid, asked->agent)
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
