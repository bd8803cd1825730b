#include "record/record.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>

#include "os/children.h"
#include "os/output_file.h"
#include "os/program.h"
#include "os/tracee.h"

#include "record/blocks.h"
#include "record/counts.h"
#include "record/supervisor.h"

/* Orphans of a subreaper other than us end without a word to us. */
#define OUTLIVING_POLL_NS 20000000
#define LONGEST_WAIT_NS 1000000000
/* As in the kernel. */
#define MOST_INTERPRETERS 5

struct recording {
    const struct record_options *options;
    struct record_result *result;
    struct shared_memory memory;
    struct children *children;
    struct output_file output;
    struct trace_writer *writer;
    struct modules modules;
    struct supervisor supervisor;
    int pid;
    bool has_run;
};

/* Finds what the kernel or the planner would stumble over, while we can still say it well. */
static struct error *check_program(const char *path, struct record_result *result)
{
    auto_free char *file = string_copy(path);
    char *interpreter;
    for (int depth = 0; depth < MOST_INTERPRETERS && (interpreter = program_interpreter(file));
         depth++) {
        free(file);
        file = interpreter;
        free(result->interpreter);
        result->interpreter = string_copy(file);
        if (access(file, X_OK) == 0)
            continue;
        result->status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        return error_hint(error_from_errno("cannot run its interpreter %s", file),
                          "install it, or mend the script's first line");
    }
    if (program_is_privileged(file))
        return error_hint(
            error_new("it is setuid or has capabilities, which tracing would take away"),
            "run fluoro with sudo, or trace a plain copy of it");
    auto_close int fd = open(file, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_hint(error_from_errno("cannot read it"),
                          "make it readable, or run fluoro with sudo");
    /* Text with no first line of its own goes to the shell. */
    char start[128];
    ssize_t length = read(fd, start, sizeof start);
    if (length >= 0 && !memchr(start, 0, length) &&
        (length < 4 || memcmp(start, "\177ELF", 4) != 0))
        return NULL;
    struct image image;
    struct error *err = image_open(fd, &image);
    image_close(&image);
    return err;
}

static struct error *check_output(const char *output, const char *program)
{
    auto_free char *real_output = realpath(output, NULL);
    auto_free char *real_program = realpath(program, NULL);
    if (strcmp(output, "-") == 0)
        return error_hint(
            error_new("the standard output is the program's, and can't take the trace"),
            "name a file or a pipe with -o");
    if (real_output && real_program && strcmp(real_output, real_program) == 0)
        return error_hint(error_new("the trace would replace the program %s", output),
                          "-o names the trace; the program comes last");
    return NULL;
}

static struct error *launch(struct recording *recording, const char *path)
{
    int failure_status = 0;
    struct error *err = children_launch(recording->children, path, recording->options->command,
                                        &recording->pid, &failure_status);
    if (!failure_status)
        return err;
    recording->result->status = failure_status;
    if (err->number == ENOENT)
        return error_hint(err, "the loader that it names is missing; `readelf -l` shows which");
    return err->hint ? err : error_hint(err, "check that it runs without fluoro");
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
    struct error *err = NULL;
    if (recording->output.is_replacing || supervisor->started_slot)
        err = settle_filter(recording, supervisor->started_slot && !supervisor->may_run_more);
    if (err && supervisor->wants_start)
        return err;
    error_free(err); /* it is too late to stop the program; the end reports it */
    if (supervisor->started_slot)
        supervisor_resume(supervisor);
    return NULL;
}

static struct error *supervise(struct recording *recording)
{
    struct record_result *result = recording->result;
    struct drain *drain = recording->supervisor.drain;
    bool has_ended = false, has_said_so = false;
    for (;;) {
        uint32_t bell = recording->memory.shared->doorbell;
        struct error *err = serve(recording);
        if (err)
            return err;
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
        } else if (event.kind == CHILD_INTERRUPTED) {
            return NULL;
        } else {
            size_t outliving = event.kind == CHILD_NONE_LEFT ? 0
                               : !has_ended                  ? 1
                                                             : drain_live_processes(drain);
            result->is_complete = !outliving;
            if (!outliving)
                return NULL;
            if (has_ended && !has_said_so)
                recording->options->on_outliving(outliving);
            has_said_so = has_ended;
            bell_wait(&recording->memory.shared->doorbell, bell,
                      has_ended ? OUTLIVING_POLL_NS : LONGEST_WAIT_NS);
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

static struct error *finish(struct recording *recording, struct error *err)
{
    struct record_result *result = recording->result;
    struct trace_end end = {.complete = result->is_complete, .exit_status = result->status};
    result->steps = stepping_stop(&recording->supervisor.stepping);
    if (recording->supervisor.drain)
        drain_stop(recording->supervisor.drain, &result->events, &end);
    kernel_feed_close(recording->supervisor.kernel, &result->kernel);
    result->patching_ns = recording->supervisor.patching_ns;
    note_unseen(recording);
    if (!err)
        err = settle_filter(recording, true);
    result->is_recorded = !recording->output.is_replacing && recording->has_run;
    if (result->is_recorded) {
        modules_finish(&recording->modules, recording->writer, &result->functions);
        blocks_finish(&recording->modules, recording->writer);
    }
    stepping_close(&recording->supervisor.stepping, result->is_recorded ? recording->writer : NULL);
    struct error *unwritten = trace_writer_close(recording->writer, &end, &result->file_size);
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

static struct error *record_launched(struct recording *recording)
{
    const struct record_options *options = recording->options;
    struct trace_start start = {.command = (const char *const *)options->command,
                                .unix_ns = unix_ns(),
                                .clock = options->filter->only_counts ? "none" : "exact"};
    while (options->command[start.command_words])
        start.command_words++;
    recording->writer = trace_writer_open(recording->output.fd, &start);
    modules_init(&recording->modules, options->filter, options->progress);
    struct kernel_feed *kernel = kernel_feed_open(options->kernel, &recording->modules);

    struct supervisor *supervisor = &recording->supervisor;
    *supervisor =
        (struct supervisor){.memory = &recording->memory,
                            .modules = &recording->modules,
                            .drain = drain_start(recording->memory.shared, recording->writer,
                                                 &recording->modules, kernel),
                            .kernel = kernel,
                            .hooks.modules = &recording->modules,
                            .stepping = stepping_for(recording->memory.shared, &recording->modules),
                            .wants_start = true};
    if (options->follower && supervisor->drain) {
        drain_flush_often(supervisor->drain);
        options->follower->start(options->follower, recording->output.fd);
    }
    if (getrandom(&supervisor->cookie, sizeof supervisor->cookie, GRND_NONBLOCK) < 0)
        supervisor->cookie = unix_ns();
    struct error *err = supervisor->drain ? supervisor_adopt(supervisor, recording->pid, true)
                                          : error_new("cannot start a thread");
    recording->result->first_patching_ns = supervisor->patching_ns;
    if (err)
        err = error_wrap(err, "cannot trace %s", options->command[0]);
    else
        err = supervise(recording);
    recording->has_run = !err;
    if (err)
        children_abort(recording->children);
    err = finish(recording, err);
    vector_free(&supervisor->execs);
    hooks_free(&supervisor->hooks);
    modules_free(&recording->modules);
    return err;
}

static struct error *record_found(struct recording *recording, const char *path)
{
    const char *name = recording->options->command[0];
    const struct filter *filter = recording->options->filter;
    struct error *err = check_program(path, recording->result);
    if (err)
        return error_wrap(err, "cannot trace %s", name);
    err = check_output(recording->options->output, path);
    if (!err)
        err = thread_register_check();
    if (!err)
        err = output_file_open(recording->options->output, true, &recording->output);
    if (!err)
        err = shared_memory_open(&recording->memory,
                                 filter->only_counts ? sizeof(struct counters) : 0);
    if (err)
        return err;
    recording->memory.shared->probes_blocks = filter_has_blocks(filter);
    if (filter->only_counts)
        counts_prepare(recording->memory.shared);
    recording->children = children_open(&recording->memory.shared->doorbell);
    err = launch(recording, path);
    if (err) {
        children_abort(recording->children);
        err = error_wrap(err, "cannot trace %s", name);
    } else if ((err = record_launched(recording))) {
        recording->result->status = STATUS_OWN_FAILURE;
    }
    if (children_close(recording->children) && recording->options->follower)
        recording->options->follower->was_told_to_end = true;
    return err;
}

struct error *record_program(const struct record_options *options, struct record_result *result)
{
    *result = (struct record_result){.status = STATUS_OWN_FAILURE};
    auto_free char *path = NULL;
    struct error *err = program_find(options->command[0], &path);
    if (err) {
        result->status = err->number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        return err;
    }
    struct recording recording = {
        .options = options, .result = result, .memory.fd = -1, .output.fd = -1};
    err = record_found(&recording, path);
    output_file_close(&recording.output);
    shared_memory_close(&recording.memory);
    return err;
}

void record_result_free(struct record_result *result)
{
    vector_each (note, &result->notes)
        free(*note);
    vector_free(&result->notes);
    free(result->functions.most_unnamed);
    free(result->interpreter);
}
