/* Records processes that are running already. They are joined one by one, parents first, so that a
 * child is either born with probes or found afterwards. */
#include "record/control/joining.h"
#include "record/control/leaving.h"
#include "record/lifecycle/serving.h"
#include "sys/clock.h"
#include "target/confinement.h"
#include "target/namespaces.h"

/* One that was just started may overtake us with its exec, and then with each library. */
#define MOST_TRIES 12
/* Before a filter counts as unmatched, such a one gets a moment to load what the filter names. */
#define FILTER_WAIT_NS 200000000
#define FILTER_NAP_US 10000

struct member {
    int pid;
    bool is_followed; /* by the sources, which follow a child that is born after its parent was */
};

struct attach {
    struct native native;
    struct joining joining;
    VECTOR(struct member) members; /* to join */
    struct map listed;             /* their ids */
    id_list tried;                 /* the first so many of those */
    size_t joined_count;
    id_list older; /* processes that were there before us */
};

static struct attach *attach_of(struct recording *recording)
{
    return CONTAINER_OF(recording, struct attach, native.recording);
}

static struct error *check_process(const struct record_options *options, int pid, int *tid)
{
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
    return err ? err : process_check_confinement(pid, options->trusts_seccomp);
}

static struct error *plan(struct attach *attach, int pid, unsigned tries)
{
    struct native *native = &attach->native;
    joining_free(&attach->joining);
    attach->joining =
        (struct joining){.supervisor = &native->supervisor,
                         .extra_memory = native_extra_memory(native),
                         .has_coarse_clock = native->recording.options->has_coarse_clock,
                         .is_last_try = tries == MOST_TRIES,
                         .pid = pid};
    struct error *err = check_process(native->recording.options, pid, &attach->joining.tid);
    return err ? err : joining_plan(&attach->joining);
}

/* Frees the error if the process has changed under us, and another try is left. */
static bool may_try_again(const struct attach *attach, struct error **err, unsigned tries)
{
    if (!*err || tries == MOST_TRIES || !joining_is_stale(&attach->joining))
        return false;
    error_free(take(*err));
    return true;
}

static struct error *plan_patiently(struct attach *attach, int pid)
{
    struct error *err = NULL;
    for (unsigned tries = 0; !tries || may_try_again(attach, &err, tries);)
        err = plan(attach, pid, ++tries);
    return err;
}

/* Not our own helpers, nor another recording: `-p $$` would lead to them. */
static void list_children(const struct attach *attach, int pid, id_list *children)
{
    auto_vector id_list all = {0};
    if (!attach->native.recording.options->has_no_children)
        process_children(pid, &all);
    vector_each (child, &all)
        if (!process_is_like_us(*child))
            vector_push(children, *child);
}

/* A filter may be meant for what only a descendant runs. */
static void plan_family(struct attach *attach, int pid)
{
    auto_vector id_list children = {0};
    error_free(plan(attach, pid, 0));
    list_children(attach, pid, &children);
    vector_each (child, &children)
        plan_family(attach, *child);
}

static struct error *check_filter(struct attach *attach)
{
    const struct record_options *options = attach->native.recording.options;
    struct error *err = filter_check(options->filter);
    if (!err)
        return NULL;
    for (uint64_t end = monotonic_ns() + FILTER_WAIT_NS; err && monotonic_ns() < end;) {
        error_free(err);
        usleep(FILTER_NAP_US);
        vector_each (pid, &options->pids)
            plan_family(attach, *pid);
        err = filter_check(options->filter);
    }
    return err ? err : plan_patiently(attach, options->pid);
}

static void add_member(struct attach *attach, struct member member)
{
    if (!(*map_insert(&attach->listed, member.pid))++)
        vector_push(&attach->members, member);
}

/* A process that the user names must be fit before any is touched. The first is planned last. */
static struct error *prepare(struct recording *recording)
{
    struct attach *attach = attach_of(recording);
    const id_list *pids = &recording->options->pids;
    struct error *err = own_namespace_check();
    err = err ? err : thread_register_check();
    for (size_t i = pids->count; !err && i--;) {
        attach->native.pid = pids->items[i];
        err = plan_patiently(attach, pids->items[i]);
    }
    vector_each (pid, pids)
        add_member(attach, (struct member){.pid = *pid});
    return err ? err : check_filter(attach);
}

static struct error *open_first(struct recording *recording)
{
    struct attach *attach = attach_of(recording);
    struct native *native = &attach->native;
    process_list_all(&attach->older);
    struct error *err = joining_map(&attach->joining);
    for (unsigned tries = 1; may_try_again(attach, &err, tries);) {
        err = plan(attach, native->pid, ++tries);
        err = err ? err : joining_map(&attach->joining);
    }
    if (err)
        return err;
    native_read_command(native, attach->joining.tid);
    native->children = children_open(&native->memory.shared->doorbell);
    native_add_sources(native);
    return NULL;
}

static bool is_recorded(const struct attach *attach, int pid)
{
    struct resident resident;
    int tid = process_live_thread(pid);
    return resident_with_cookie(tid, attach->native.supervisor.cookie, &resident) &&
           resident_is_recording(tid, &resident);
}

static bool has_id(const id_list *ids, int id)
{
    vector_each (each, ids)
        if (*each == id)
            return true;
    return false;
}

/* Joins the next member, and lists its children even if that fails. */
static struct error *join(struct attach *attach, bool is_mapped)
{
    struct member member = attach->members.items[attach->tried.count];
    struct record_result *result = attach->native.recording.result;
    auto_vector id_list earlier = {0};
    auto_vector id_list children = {0};
    struct error *err = NULL;
    uint64_t paused_ns = 0;
    vector_push(&attach->tried, member.pid);
    for (unsigned tries = 0; !tries || may_try_again(attach, &err, tries); is_mapped = false) {
        tries++;
        if (!is_mapped && !(err = plan(attach, member.pid, tries)))
            err = joining_map(&attach->joining);
        if (!member.is_followed) {
            earlier.count = 0;
            list_children(attach, member.pid, &earlier);
        }
        err = err ? err : joining_patch(&attach->joining, &member.is_followed);
        paused_ns += attach->joining.transaction.paused_ns;
    }
    attach->joined_count += !err;
    result->attach_pause_ns = MAX(result->attach_pause_ns, paused_ns);
    list_children(attach, member.pid, &children);
    vector_each (child, &children)
        if (!is_recorded(attach, *child))
            add_member(attach,
                       (struct member){*child, member.is_followed && !has_id(&earlier, *child)});
    return err;
}

static void join_next(struct native *native)
{
    struct attach *attach = attach_of(&native->recording);
    const struct record_options *options = native->recording.options;
    if (attach->tried.count == attach->members.count) {
        native->join_next = NULL;
        native->deadline_ns = options->duration_ns ? monotonic_ns() + options->duration_ns : 0;
        options->on_attached(options, attach->joined_count,
                             native->recording.result->attach_pause_ns);
        return;
    }
    int pid = attach->members.items[attach->tried.count].pid;
    auto_error struct error *err = join(attach, false);
    if (!err || !process_live_thread(pid))
        return;
    char name[THREAD_NAME_SIZE] = "";
    process_thread_name(pid, name);
    notes_add_untraced(&native->recording.notes, take(err), "process %d (%s)", pid, name);
}

static struct error *run(struct recording *recording)
{
    struct attach *attach = attach_of(recording);
    struct error *err = children_listen(attach->native.children);
    err = err ? err : join(attach, true);
    if (err)
        return err;
    recording->result->status = 0;
    attach->native.join_next = join_next;
    err = serve_processes(&attach->native);
    recording->has_run = !err;
    return err;
}

static struct error *leave(struct recording *recording, struct error *err)
{
    struct attach *attach = attach_of(recording);
    struct error *unleft = leave_processes(&attach->native.modules.table, &attach->tried,
                                           attach->native.supervisor.cookie, &attach->older,
                                           &recording->result->detach_pause_ns);
    return error_first(err ? err : settle_filter(&attach->native, true), unleft);
}

struct error *record_attached(const struct record_options *options, struct record_result *result)
{
    static const struct subject subject = {prepare, open_first, run, leave};
    struct attach attach = {0};
    native_init(&attach.native, options, result);
    attach.native.modules.table.is_attached = true;
    struct error *err = recording_run(&attach.native.recording, &subject);
    if (err && !result->is_recorded)
        err = error_wrap(err, "cannot attach to %d", attach.native.pid);
    joining_free(&attach.joining);
    vector_free(&attach.members);
    map_free(&attach.listed);
    vector_free(&attach.tried);
    vector_free(&attach.older);
    native_free(&attach.native);
    return err;
}
