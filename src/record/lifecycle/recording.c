#include "record/lifecycle/recording.h"

#include "isa/clock.h"
#include "record/drain/counts.h"
#include "source/modules/blocks.h"
#include "sys/clock.h"
#include "sys/thread.h"

/* Orphans of a subreaper other than us end without a word to us. */
#define OUTLIVING_POLL_NS 20000000
#define LONGEST_WAIT_NS 1000000000

size_t recording_extra_memory(const struct recording *recording)
{
    return recording->options->filter->only_counts ? sizeof(struct counters) : 0;
}

struct trace_writer *recording_open_writer(const struct record_options *options,
                                           char *const *command, int fd)
{
    struct trace_start start = {.command = (const char *const *)command,
                                .unix_ns = unix_ns(),
                                .clock = options->filter->only_counts ? "none"
                                         : options->has_coarse_clock  ? "coarse"
                                                                      : "exact"};
    while (command[start.command_words])
        start.command_words++;
    struct trace_writer *writer = trace_writer_open(fd, &start);
    trace_writer_limit(writer, options->most_bytes);
    trace_writer_set_appendix(writer, options->appendix);
    return writer;
}

struct error *recording_begin(struct recording *recording, char *const *command)
{
    const struct record_options *options = recording->options;
    struct supervisor *supervisor = &recording->supervisor;
    struct shared *shared = recording->memory.shared;
    shared->probes_blocks = filter_has_blocks(options->filter);
    if (options->filter->only_counts)
        counts_prepare(shared);
    recording->writer = recording_open_writer(options, command, recording->output.fd);
    shared->has_coarse_clock = options->has_coarse_clock;
    shared->coarse_cycles = cycles_now();

    supervisor->memory = &recording->memory;
    supervisor->modules = supervisor->hooks.modules = &recording->modules;
    supervisor->stepping = stepping_for(shared, &recording->modules, &supervisor->kernel);
    supervisor->cookie = unix_ns() * HASH_SPREAD + getpid();
    supervisor->mutes = options->budget > 0;
    supervisor->kernel = kernel_feed_open(options->kernel, &recording->modules);
    supervisor->drain = drain_start(shared, recording->writer, &recording->modules,
                                    supervisor->kernel, options->last);
    if (!supervisor->drain)
        return error_new("cannot start a thread");
    if (options->last.ns || options->last.bytes)
        children_keep_user_signal(recording->children);
    if (options->budget > 0) {
        recording->budget = budget_open(options->budget, shared);
        drain_keep_budget(supervisor->drain, recording->budget);
    }
    if (options->follower) {
        drain_flush_often(supervisor->drain);
        options->follower->start(options->follower, recording->output.fd);
    }
    return NULL;
}

/* A filter that hasn't matched is an error once no more code can come. The older trace is replaced
 * when all have matched, or when the program gets to run with something traced. */
static struct error *settle_filter(struct recording *recording, bool is_final)
{
    const struct supervisor *supervisor = &recording->supervisor;
    struct error *unmatched = filter_check(recording->options->filter), *err = NULL;
    if (!unmatched || (supervisor->traces_something && !supervisor->wants_start))
        err = output_file_commit(&recording->output, true);
    if (!err && is_final)
        return unmatched;
    error_free(unmatched);
    return err;
}

static struct error *serve(struct recording *recording)
{
    struct supervisor *supervisor = &recording->supervisor;
    supervisor_serve(supervisor);
    if (recording->budget && !supervisor->execs.count)
        budget_enforce(recording->budget, supervisor);
    struct error *err = NULL;
    if (recording->output.is_replacing || supervisor->started_channel)
        err = settle_filter(recording, supervisor->started_channel && !supervisor->may_run_more);
    if (err && supervisor->wants_start)
        return err;
    error_free(err); /* it is too late to stop the program; the end reports it */
    if (supervisor->started_channel)
        supervisor_resume(supervisor);
    return NULL;
}

static uint64_t time_left(const struct recording *recording)
{
    uint64_t now = monotonic_ns();
    return recording->deadline_ns ? recording->deadline_ns - MIN(now, recording->deadline_ns)
                                  : UINT64_MAX;
}

struct error *recording_supervise(struct recording *recording)
{
    struct record_result *result = recording->result;
    struct drain *drain = recording->supervisor.drain;
    bool is_attached = recording->options->pid, has_ended = is_attached, has_said_so = is_attached;
    bool is_leaving = false;
    for (;;) {
        uint32_t bell = recording->memory.shared->doorbell;
        struct error *err = serve(recording);
        if (err)
            return err;
        if (is_leaving || !time_left(recording))
            stepping_stop(&recording->supervisor.stepping);
        struct child_event event = children_next(recording->children);
        if (event.kind == CHILD_EXECED || event.kind == CHILD_ENDED)
            stepping_forget(&recording->supervisor.stepping, event.pid);
        if (event.kind == CHILD_TRAPPED) {
            if (!stepping_take_stop(&recording->supervisor.stepping, event.pid, event.status))
                children_pass_on(event);
        } else if (event.kind == CHILD_EXECED) {
            error_free(supervisor_adopt(&recording->supervisor, event.pid, false));
        } else if (event.kind == CHILD_ENDED) {
            supervisor_forget_exec(&recording->supervisor, event.pid);
            drain_death(drain, event.pid, event.signal);
            if (event.pid == recording->pid && !has_ended) {
                result->status = event.status;
                has_ended = true;
            }
        } else if (event.kind == CHILD_USER_SIGNAL) {
            drain_save(drain, "SIGUSR1");
        } else if (event.kind == CHILD_INTERRUPTED) {
            if (!is_attached)
                return NULL;
            is_leaving = true;
        } else {
            size_t outliving = event.kind == CHILD_NONE_LEFT && !is_attached ? 0
                               : !has_ended                                  ? 1
                                            : drain_live_processes(drain);
            result->is_complete = !outliving || is_attached;
            is_leaving |=
                !time_left(recording) || (is_attached && recording->memory.shared->closed);
            if (!outliving || (is_leaving && event.kind == CHILD_NONE_LEFT))
                return NULL;
            if (has_ended && !has_said_so)
                recording->options->on_outliving(outliving);
            has_said_so = has_ended;
            bell_wait(&recording->memory.shared->doorbell, bell,
                      is_leaving ? OUTLIVING_POLL_NS
                                 : MIN(has_ended ? OUTLIVING_POLL_NS : LONGEST_WAIT_NS,
                                       time_left(recording)));
        }
    }
}

static void note_unseen(struct recording *recording)
{
    const struct shared *shared = recording->memory.shared;
    struct modules *modules = &recording->modules;
    if (shared->unseen_execs)
        modules_note(
            modules,
            "%u program(s) ran untraced: started under a seccomp filter, or by an untraced thread",
            shared->unseen_execs);
    if (shared->unseen_loads)
        modules_note(modules,
                     "%u library load(s) were not traced: made by a static program, under a "
                     "seccomp filter, or by an untraced thread",
                     shared->unseen_loads);
    if (shared->withdrawals)
        modules_note(modules,
                     "%u process(es) stopped being recorded: they took the clock or the GS "
                     "register, or ran code that we can't watch",
                     shared->withdrawals);
}

void recording_stop(struct recording *recording)
{
    struct record_result *result = recording->result;
    recording->end =
        (struct trace_end){.complete = result->is_complete, .exit_status = result->status};
    result->steps = stepping_stop(&recording->supervisor.stepping);
    if (recording->supervisor.drain)
        drain_stop(take(recording->supervisor.drain), &result->events, &recording->end);
    supervisor_dismiss(&recording->supervisor);
    budget_close(recording->budget);
}

struct error *recording_close(struct recording *recording, struct error *err)
{
    struct record_result *result = recording->result;
    kernel_feed_close(take(recording->supervisor.kernel), &result->kernel);
    result->patching_ns = recording->supervisor.patching_ns;
    note_unseen(recording);
    if (trace_writer_is_full(recording->writer)) {
        modules_note(&recording->modules,
                     "the recording stopped at --max-size; --last would keep its end instead");
        result->is_complete = false;
    }
    if (!err)
        err = settle_filter(recording, true);
    result->is_recorded = !recording->output.is_replacing && recording->has_run;
    if (result->is_recorded) {
        modules_finish(&recording->modules, recording->writer, &result->functions);
        blocks_finish(&recording->modules, recording->writer);
    }
    stepping_close(&recording->supervisor.stepping, result->is_recorded ? recording->writer : NULL);
    struct error *unwritten =
        trace_writer_close(recording->writer, &recording->end, &result->file_size);
    vector_free(&recording->supervisor.execs);
    hooks_free(&recording->supervisor.hooks);
    result->can_mute =
        !filter_has_blocks(recording->options->filter) && !recording->options->filter->only_counts;
    result->is_cut = unwritten;
    result->notes = recording->modules.notes;
    recording->modules.notes = (note_list){0};
    if (err || !unwritten) {
        error_free(unwritten);
        return err;
    }
    result->is_complete = false;
    return error_hint(error_wrap(unwritten, "%s is cut short", recording->options->output),
                      "it opens up to there; free some space, or trace less with -f or -m");
}
