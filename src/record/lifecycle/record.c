#include "record/lifecycle/record.h"

#include <errno.h>
#include <fcntl.h>

#include "record/lifecycle/recording.h"
#include "sys/program.h"

/* As in the kernel. */
#define MOST_INTERPRETERS 5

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
    if (length >= 0 && !memchr(start, 0, length) && !image_has_magic(start, length))
        return NULL;
    struct image image;
    struct error *err = image_open(fd, &image);
    image_close(&image);
    return err;
}

struct error *record_check_output(const char *output, const char *program)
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

static struct error *record_launched(struct recording *recording)
{
    const struct record_options *options = recording->options;
    struct supervisor *supervisor = &recording->supervisor;
    modules_init(&recording->modules, options->filter, options->progress);
    supervisor->wants_start = true;
    struct error *err = recording_begin(recording, options->command);
    if (!err)
        err = supervisor_adopt(supervisor, recording->pid, true);
    recording->result->first_patching_ns = supervisor->patching_ns;
    if (err)
        err = error_wrap(err, "cannot trace %s", options->command[0]);
    else
        err = recording_supervise(recording);
    recording->has_run = !err;
    if (err)
        children_abort(recording->children);
    recording_stop(recording);
    err = recording_close(recording, err);
    modules_free(&recording->modules);
    return err;
}

static struct error *record_found(struct recording *recording, const char *path)
{
    const char *name = recording->options->command[0];
    struct error *err = check_program(path, recording->result);
    if (err)
        return error_wrap(err, "cannot trace %s", name);
    err = record_check_output(recording->options->output, path);
    if (!err)
        err = thread_register_check();
    if (!err)
        err = output_file_open(recording->options->output, true, &recording->output);
    if (!err)
        err = shared_memory_open(&recording->memory, recording_extra_memory(recording));
    if (err)
        return err;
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
