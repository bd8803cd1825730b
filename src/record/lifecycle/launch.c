/* Records a program that it starts. */
#include <errno.h>
#include <fcntl.h>

#include "record/lifecycle/serving.h"
#include "sys/clock.h"
#include "sys/program.h"
#include "target/namespaces.h"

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

struct launch {
    struct native native;
    char *path;
    uint64_t opened_ns, ran_ns; /* when the output was ours, and for how long the program ran */
};

static struct launch *launch_of(struct recording *recording)
{
    return CONTAINER_OF(recording, struct launch, native.recording);
}

static struct error *prepare(struct recording *recording)
{
    struct launch *launch = launch_of(recording);
    const char *name = recording->options->command[0];
    struct error *err = program_find(name, &launch->path);
    if (err) {
        recording->result->status = err->number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        return err;
    }
    if ((err = check_program(launch->path, recording->result)))
        return error_wrap(err, "cannot trace %s", name);
    err = record_check_output(recording->options->output, launch->path);
    err = err ? err : own_namespace_check();
    return err ? err : thread_register_check();
}

static struct error *start_program(struct native *native, const char *path)
{
    int failure_status = 0;
    struct error *err = children_launch(native->children, path, native->recording.options->command,
                                        &native->pid, &failure_status);
    if (!failure_status)
        return err;
    native->recording.result->status = failure_status;
    native->recording.result->signal = MAX(failure_status - STATUS_SIGNALLED, 0);
    if (err->number == ENOENT)
        return error_hint(err, "the loader that it names is missing; `readelf -l` shows which");
    return err->hint ? err : error_hint(err, "check that it runs without fluoro");
}

static struct error *open_program(struct recording *recording)
{
    struct native *native = native_of(recording);
    launch_of(recording)->opened_ns = monotonic_ns();
    struct error *err = shared_memory_open(&native->memory, native_extra_memory(native));
    if (err)
        return err;
    native->children = children_open(&native->memory.shared->doorbell);
    if ((err = start_program(native, launch_of(recording)->path))) {
        children_abort(native->children);
        return error_wrap(err, "cannot trace %s", recording->options->command[0]);
    }
    recording_set_command(recording, recording->options->command);
    native_add_sources(native);
    return NULL;
}

static struct error *run(struct recording *recording)
{
    struct native *native = native_of(recording);
    uint64_t earlier_ns = children_cpu_ns(), start_ns = monotonic_ns();
    native->supervisor.wants_start = true;
    struct error *err = supervisor_adopt(&native->supervisor, native->pid, true);
    err = err ? error_wrap(err, "cannot trace %s", recording->options->command[0])
              : serve_processes(native);
    launch_of(recording)->ran_ns = monotonic_ns() - start_ns;
    recording->has_run = !err;
    recording->result->children_ns = children_cpu_ns() - earlier_ns;
    /* Before the probes stop, which would let it go on from its entry point. */
    if (err)
        children_abort(native->children);
    return err;
}

static struct error *leave(struct recording *recording, struct error *err)
{
    /* The loader has said why, as that a library is missing. */
    recording->has_failed = native_of(recording)->supervisor.wants_start &&
                            recording->result->status == STATUS_NOT_FOUND;
    return err ? err : settle_filter(native_of(recording), true);
}

struct error *record_program(const struct record_options *options, struct record_result *result)
{
    static const struct subject subject = {prepare, open_program, run, leave};
    struct launch launch = {0};
    native_init(&launch.native, options, result);
    struct error *err = recording_run(&launch.native.recording, &subject);
    native_free(&launch.native);
    result->around_ns = monotonic_ns() - launch.opened_ns - launch.ran_ns;
    free(launch.path);
    return err;
}
