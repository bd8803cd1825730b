/* Records a process that is running already. */
#include <errno.h>

#include "record/control/joining.h"
#include "record/control/leaving.h"
#include "record/lifecycle/serving.h"
#include "sys/clock.h"
#include "target/confinement.h"
#include "target/inspect.h"
#include "target/namespaces.h"

static struct error *check_process(const struct record_options *options, int *tid)
{
    int pid = options->pid;
    if (!process_exists(pid))
        return error_hint(error_new("there is no such process"),
                          "`pgrep NAME` gives a program's id");
    if (process_of_thread(pid) != pid && process_of_thread(pid) > 0)
        return error_hint(error_new("that is a thread"), "its process is %d",
                          process_of_thread(pid));
    *tid = process_live_thread(pid);
    if (!*tid || pid == getpid())
        return error_hint(error_new("it has ended, or is no program"), "`ps %d` shows what it is",
                          pid);
    struct error *err = tracee_check_allowed(*tid);
    if (!err)
        err = process_check_confinement(pid, options->trusts_seccomp);
    return err ? err : thread_register_check();
}

struct attach {
    struct native native;
    struct joining joining;
    id_list older; /* processes that were there before us */
};

static struct attach *attach_of(struct recording *recording)
{
    return CONTAINER_OF(recording, struct attach, native.recording);
}

static struct error *prepare(struct recording *recording)
{
    struct joining *joining = &attach_of(recording)->joining;
    struct error *err = own_namespace_check();
    if (!err)
        err = check_process(recording->options, &joining->tid);
    if (!err)
        err = joining_plan(joining);
    return err ? err : filter_check(recording->options->filter);
}

static struct error *open_process(struct recording *recording)
{
    struct attach *attach = attach_of(recording);
    struct native *native = &attach->native;
    struct error *err = joining_map(&attach->joining);
    if (err)
        return err;
    process_list_all(&attach->older);
    auto_vector id_list children = {0};
    process_children(native->pid, &children);
    vector_each (child, &children)
        notes_add_untraced(&recording->notes,
                           error_hint(error_new("it was running already"), "attach to it with -p"),
                           "child process %d", *child);
    native_read_command(native, attach->joining.tid);
    native->children = children_open(&native->memory.shared->doorbell);
    native_add_sources(native);
    return NULL;
}

static struct error *run(struct recording *recording)
{
    const struct record_options *options = recording->options;
    struct attach *attach = attach_of(recording);
    struct error *err = children_listen(attach->native.children);
    if (!err)
        err = joining_patch(&attach->joining);
    recording->result->attach_pause_ns = attach->joining.transaction.paused_ns;
    if (err)
        return err;
    attach->native.deadline_ns = options->duration_ns ? monotonic_ns() + options->duration_ns : 0;
    recording->result->status = 0;
    options->on_attached(options, attach->joining.transaction.paused_ns);
    err = serve_processes(&attach->native);
    recording->has_run = !err;
    return err;
}

static struct error *leave(struct recording *recording, struct error *err)
{
    struct attach *attach = attach_of(recording);
    struct error *unleft = leave_processes(&attach->native.modules.table, attach->native.pid,
                                           attach->native.supervisor.cookie, &attach->older,
                                           &recording->result->detach_pause_ns);
    return error_first(err ? err : settle_filter(&attach->native, true), unleft);
}

struct error *record_attached(const struct record_options *options, struct record_result *result)
{
    static const struct subject subject = {prepare, open_process, run, leave};
    struct attach attach = {0};
    native_init(&attach.native, options, result);
    attach.native.modules.table.is_attached = true;
    attach.joining = (struct joining){.supervisor = &attach.native.supervisor,
                                      .extra_memory = native_extra_memory(&attach.native),
                                      .has_coarse_clock = options->has_coarse_clock,
                                      .pid = options->pid};
    struct error *err = recording_run(&attach.native.recording, &subject);
    joining_free(&attach.joining);
    vector_free(&attach.older);
    native_free(&attach.native);
    return err && !result->is_recorded ? error_wrap(err, "cannot attach to %d", options->pid) : err;
}
