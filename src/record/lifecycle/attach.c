/* Records a process that is running already. */
#include <errno.h>

#include "record/control/joining.h"
#include "record/control/leaving.h"
#include "sys/clock.h"
#include "target/inspect.h"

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
    if (!err && process_is_confined(*tid) && !options->trusts_seccomp)
        return error_hint(error_new("it has a seccomp filter, which might kill it for the system "
                                    "calls that tracing adds"),
                          "add --trust-seccomp if the filter only makes calls fail, as those of "
                          "Docker and Podman do");
    return err ? err : thread_register_check();
}

static struct error *begin(struct recording *recording, int tid)
{
    size_t size = 0;
    auto_free char *command = process_command(tid, &size);
    auto_vector VECTOR(char *) words = {0};
    for (size_t at = 0; at < size; at += strlen(command + at) + 1)
        if (command[at] || !words.count)
            vector_push(&words, command + at);
    vector_push(&words, NULL);
    recording->memory.shared->namespace = process_foreign_namespace(tid);
    recording->memory.shared->namespace_pid = recording->pid;
    recording->children = children_open(&recording->memory.shared->doorbell);
    struct error *err = recording_begin(recording, words.items);
    return err ? err : children_listen(recording->children);
}

static struct error *record_joined(struct recording *recording, struct joining *joining)
{
    const struct record_options *options = recording->options;
    struct record_result *result = recording->result;
    auto_vector id_list older = {0};
    process_list_all(&older);
    auto_vector id_list children = {0};
    process_children(recording->pid, &children);
    if (children.count)
        modules_note(&recording->modules,
                     "its %zu child process(es) were running already, and are not traced; attach "
                     "to one, such as %d",
                     children.count, children.items[0]);
    struct error *err = begin(recording, joining->tid);
    if (!err)
        err = joining_patch(joining);
    result->attach_pause_ns = joining->paused_ns;
    if (!err) {
        recording->deadline_ns = options->duration_ns ? monotonic_ns() + options->duration_ns : 0;
        result->status = 0;
        options->on_attached(options, joining->paused_ns);
        err = recording_supervise(recording);
    }
    recording->has_run = !err;
    recording_stop(recording);
    struct error *unleft = leave_processes(recording, &older);
    err = recording_close(recording, err);
    if (children_close(recording->children) && recording->options->follower)
        recording->options->follower->was_told_to_end = true;
    if (!err)
        return unleft;
    error_free(unleft);
    return err;
}

struct error *record_attached(const struct record_options *options, struct record_result *result)
{
    *result = (struct record_result){0};
    struct recording recording = {.options = options,
                                  .result = result,
                                  .memory.fd = -1,
                                  .output.fd = -1,
                                  .pid = options->pid,
                                  .supervisor.keeps_undo = true};
    struct joining joining = {.recording = &recording};
    modules_init(&recording.modules, options->filter, options->progress);
    struct error *err = check_process(options, &joining.tid);
    if (!err)
        err = joining_plan(&joining);
    if (!err)
        err = filter_check(options->filter);
    if (!err)
        err = output_file_open(options->output, true, &recording.output);
    if (!err)
        err = joining_map(&joining);
    if (!err)
        err = record_joined(&recording, &joining);
    joining_free(&joining);
    modules_free(&recording.modules);
    output_file_close(&recording.output);
    shared_memory_close(&recording.memory);
    result->status = err ? STATUS_OWN_FAILURE : 0;
    return err && !result->is_recorded ? error_wrap(err, "cannot attach to %d", options->pid) : err;
}
