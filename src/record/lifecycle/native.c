#include "record/lifecycle/native.h"

#include <errno.h>

#include "isa/clock.h"
#include "record/control/untraced.h"
#include "source/modules/blocks.h"
#include "source/modules/kinds.h"
#include "sys/clock.h"
#include "target/inspect.h"
#include "target/perf.h"

static struct error *start_probes(struct source *source, struct trace_writer *writer)
{
    struct native *native = CONTAINER_OF(source, struct native, probes);
    const struct record_options *options = native->recording.options;
    struct shared *shared = native->memory.shared;
    shared->probes_blocks = filter_has_blocks(options->filter);
    shared->logs_blocks = shared->probes_blocks && filter_needs_events(options->filter);
    shared->has_coarse_clock = options->has_coarse_clock;
    shared->is_impatient = options->pid != 0;
    shared->coarse_cycles = cycles_now();
    native->started_cpu_ns = own_cpu_ns();
    struct drain *drain = native->supervisor.drain =
        drain_start(shared, writer, &native->modules, &native->recording.sources, native->kernel,
                    native->sampling, options->last, options->budget);
    if (!drain)
        return error_numbered(EAGAIN, "cannot start a thread");
    if (options->follower)
        drain_flush_often(drain);
    return NULL;
}

/* Programs that are still running record no more. */
static void stop_probes(struct source *source, struct trace_end *end)
{
    struct native *native = CONTAINER_OF(source, struct native, probes);
    struct record_result *result = native->recording.result;
    drain_stop(take(native->supervisor.drain), &result->events, end);
    supervisor_dismiss(&native->supervisor);
    late_modules_give_up(&native->supervisor.late, &native->recording.notes);
    native->modules.awaited.is_cancelled = false;
    untraced_take_reports(native->memory.shared, &native->recording.notes);
    result->patching_ns = native->supervisor.patching_ns;
    result->adopting_ns = native->supervisor.adopting_ns;
    result->injected_ns = native->supervisor.injected_ns;
    result->recorder_ns = own_cpu_ns() - native->started_cpu_ns;
    result->recorder_ns -= MIN(result->patching_ns, result->recorder_ns);
}

static void close_probes(struct source *source, struct trace_writer *writer)
{
    struct native *native = CONTAINER_OF(source, struct native, probes);
    if (!writer)
        return;
    modules_finish(&native->modules, writer, &native->recording.result->functions);
    blocks_finish(&native->modules, writer);
}

void native_add_sources(struct native *native)
{
    struct recording *recording = &native->recording;
    const struct record_options *options = recording->options;
    if (native->children && (options->last.ns || options->last.bytes))
        children_keep_user_signal(native->children);
    if (native->children)
        children_cancel_with_them(native->children, &native->modules.awaited);
    bool copies_stacks = options->takes_samples && !options->filter->locates;
    native->kernel = kernel_feed_open(options->kernel, copies_stacks, &native->modules,
                                      &recording->result->kernel, &recording->sources);
    vector_push(&recording->sources, &native->probes);
    if (options->takes_samples)
        native->sampling =
            sampling_open(copies_stacks ? native->kernel : NULL, &native->modules, options->budget,
                          &recording->result->samples, &recording->sources);
    stepping_open(&native->supervisor.stepping, native->memory.shared, &native->modules,
                  native->kernel, &recording->result->steps, &recording->sources);
}

size_t native_extra_memory(const struct native *native)
{
    /* A context that is suspended in an earlier attach's stubs counts into our memory. */
    return counter_rows_size(
        native->modules.table.is_attached
            ? kinds_lay_out_counters(&(struct filter){.timing = TIMING_AUTO}, native->pid)
            : native->modules.counters);
}

void native_read_command(struct native *native, int tid)
{
    size_t size = 0;
    free(native->command_line);
    const char *line = native->command_line = process_command(tid, &size);
    /* A server that has retitled itself leaves empty words. */
    for (size_t at = 0; at < size; at += strlen(line + at) + 1)
        if (line[at] || !at)
            vector_push(&native->recording.command, line + at);
}

void native_init(struct native *native, const struct record_options *options,
                 struct record_result *result)
{
    *native = (struct native){
        .recording = recording_for(options, result),
        .probes = {.start = start_probes, .stop = stop_probes, .close = close_probes},
        .memory.fd = -1,
        .supervisor = {.memory = &native->memory,
                       .modules = &native->modules,
                       .sources = &native->recording.sources,
                       .cookie = unix_ns() * HASH_SPREAD + getpid()},
        .pid = options->pid};
    /* A budget turns off only functions that it has found too hot to time. */
    if (options->budget > 0 && options->filter->timing == TIMING_ALL)
        options->filter->timing = TIMING_AUTO;
    options->filter->locates = options->takes_samples && !perf_is_allowed();
    modules_init(&native->modules, options->filter, options->progress, &native->recording.notes);
    native->modules.counters = kinds_lay_out_counters(options->filter, options->pid);
    native->modules.table.mutes = options->budget > 0;
}

void native_free(struct native *native)
{
    struct trace_follower *follower = native->recording.options->follower;
    if (native->children && children_close(native->children) && follower)
        follower->was_told_to_end = true;
    vector_free(&native->supervisor.execs);
    late_modules_free(&native->supervisor.late);
    modules_free(&native->modules);
    shared_memory_close(&native->memory);
    free(native->command_line);
}
