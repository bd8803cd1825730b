#include "record/lifecycle/serving.h"

#include "record/control/catching_up.h"
#include "sys/clock.h"
#include "sys/thread.h"

/* Orphans of a subreaper other than us end without a word to us. */
#define OUTLIVING_POLL_NS 20000000
#define LONGEST_WAIT_NS 1000000000

struct error *settle_filter(struct native *native, bool is_final)
{
    const struct supervisor *supervisor = &native->supervisor;
    struct error *unmatched = filter_check(native->recording.options->filter), *err = NULL;
    if (!unmatched || (supervisor->traces_something && !supervisor->wants_start))
        err = output_file_commit(&native->recording.output);
    if (!err && is_final)
        return unmatched;
    error_free(unmatched);
    return err;
}

static struct error *serve(struct native *native)
{
    struct supervisor *supervisor = &native->supervisor;
    supervisor_serve(supervisor);
    catch_up(supervisor);
    struct error *err = NULL;
    if (native->recording.output.is_replacing || supervisor->started_channel)
        err = settle_filter(native, supervisor->started_channel && !supervisor->may_run_more);
    if (err && supervisor->wants_start)
        return err;
    error_free(err); /* it is too late to stop the program; the end reports it */
    if (supervisor->started_channel)
        supervisor_resume(supervisor);
    return NULL;
}

static uint64_t time_left(const struct native *native)
{
    uint64_t now = monotonic_ns();
    return native->deadline_ns ? native->deadline_ns - MIN(now, native->deadline_ns) : UINT64_MAX;
}

struct error *serve_processes(struct native *native)
{
    struct record_result *result = native->recording.result;
    struct drain *drain = native->supervisor.drain;
    bool is_attached = native->recording.options->pid, has_ended = is_attached,
         has_said_so = is_attached;
    bool is_leaving = false;
    for (;;) {
        uint32_t bell = native->memory.shared->doorbell;
        struct error *err = serve(native);
        if (err)
            return err;
        if (is_leaving || !time_left(native))
            stepping_stop(&native->supervisor.stepping);
        struct child_event event = children_next(native->children);
        if (event.kind == CHILD_EXECED || event.kind == CHILD_ENDED)
            stepping_forget(&native->supervisor.stepping, event.pid);
        if (event.kind == CHILD_TRAPPED) {
            if (stepping_take_stop(&native->supervisor.stepping, event.pid, event.status))
                continue;
            if (supervisor_awaits_exec(&native->supervisor, event.pid))
                children_pass_on(event);
            else
                children_let_go(event);
        } else if (event.kind == CHILD_EXECED) {
            error_free(supervisor_adopt(&native->supervisor, event.pid, false));
        } else if (event.kind == CHILD_ENDED) {
            supervisor_forget_exec(&native->supervisor, event.pid);
            drain_death(drain, event.pid, event.signal);
            if (event.pid == native->pid && !has_ended) {
                result->status = event.status;
                result->signal = event.signal;
                has_ended = true;
            }
        } else if (event.kind == CHILD_USER_SIGNAL) {
            drain_save(drain, "SIGUSR1");
        } else if (event.kind == CHILD_INTERRUPTED) {
            if (!is_attached)
                return NULL;
            is_leaving = true;
        } else if (native->join_next && !is_leaving) {
            native->join_next(native);
        } else {
            size_t outliving = event.kind == CHILD_NONE_LEFT && !is_attached ? 0
                               : !has_ended                                  ? 1
                                            : drain_live_processes(drain);
            result->is_complete = !outliving || is_attached;
            is_leaving |= !time_left(native) || (is_attached && native->memory.shared->closed);
            if (!outliving || (is_leaving && event.kind == CHILD_NONE_LEFT))
                return NULL;
            if (has_ended && !has_said_so)
                native->recording.options->on_outliving(outliving);
            has_said_so = has_ended;
            bell_wait(&native->memory.shared->doorbell, bell,
                      is_leaving ? OUTLIVING_POLL_NS
                                 : MIN(has_ended ? OUTLIVING_POLL_NS : LONGEST_WAIT_NS,
                                       time_left(native)));
        }
    }
}
